# The job of 32b-colocated.yaml on two pools, one step off-policy.
name: GRPO of Qwen2.5-32B, split
framework: verl
cluster: {device: h100-80gb, nodes: 8}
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
  generate: {mesh: "node[0-3]", tp: 4}
  train: {mesh: "node[4-7]", tp: 8, recompute: full, micro_tokens: 21504}
  old_log_prob: {like: train}
