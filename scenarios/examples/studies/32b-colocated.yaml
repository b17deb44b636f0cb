# Long responses on a 32B model, with every RPC on all 64 GPUs. It trains on Megatron, because from verl 0.9
# FSDP would hold 61 GiB of gradients on every device.
name: GRPO of Qwen2.5-32B, colocated
framework: verl
cluster: {device: h100-80gb, nodes: 8}
models:
  actor: qwen2.5-32b
algorithm: grpo
workload:
  prompts: 256
  samples_per_prompt: 8
  minibatches: 4
  prompt_length: 512
  response_length: {mean: 5000, max: 20480}
placement:
  generate: {mesh: all, tp: 4, memory_fraction: 0.7, offload: true}
  train: {mesh: all, tp: 8, recompute: full, micro_tokens: 21504, offload: true}
  old_log_prob: {like: train}
