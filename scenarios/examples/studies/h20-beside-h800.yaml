# Decoding needs memory bandwidth, which an H20 has, and training needs FLOPs, which an H800 has.
name: GRPO of Qwen2.5-32B, H20s to generate and H800s to train
framework: areal
cluster:
  pools:
    - {device: h800, nodes: 4}
    - {device: h20, nodes: 4}
models:
  actor: qwen2.5-32b
algorithm: grpo
rpcs:
  generate: {staleness: 1}
workload:
  prompts: 256
  samples_per_prompt: 8
  minibatches: 4
  prompt_length: 512
  response_length: {mean: 5000, max: 20480}
placement:
  generate: {mesh: "node[4-7]", backend: sglang, tp: 4}
  train: {mesh: "node[0-3]", backend: fsdp, recompute: full, micro_tokens: 21504}
  old_log_prob: {like: train}
