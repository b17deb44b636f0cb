# Colocated GRPO: every RPC takes its turn on all 16 GPUs, and the engine sleeps while the trainer works.
name: GRPO of Qwen2.5-7B, colocated
framework: verl
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: qwen2.5-7b
  ref: qwen2.5-7b
algorithm: grpo
workload:
  prompts: 512
  samples_per_prompt: 8
  minibatches: 4
  prompt_length: 256
  response_length: {mean: 1200, max: 8192}
placement:
  generate: {mesh: all, tp: 2, memory_fraction: 0.6, offload: true}
  train: {mesh: all, backend: fsdp, recompute: full, micro_tokens: 16384}
  old_log_prob: {like: train}
  ref_log_prob: {like: train, offload: true}
