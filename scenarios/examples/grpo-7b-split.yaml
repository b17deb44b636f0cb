# The job of grpo-7b.yaml on two pools, one step off-policy: a node generates the next batch while the other
# trains on this one. Try --set rpcs.generate.staleness=0 to see them wait for each other.
name: GRPO of Qwen2.5-7B, split and one step off-policy
framework: verl
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: qwen2.5-7b
  ref: qwen2.5-7b
algorithm: grpo
rpcs:
  generate: {staleness: 1}
workload:
  prompts: 512
  samples_per_prompt: 8
  minibatches: 4
  prompt_length: 256
  response_length: {mean: 1200, max: 8192}
placement:
  generate: {mesh: node0, memory_fraction: 0.8}
  train: {mesh: node1, backend: fsdp, recompute: full, micro_tokens: 16384}
  old_log_prob: {like: train}
  ref_log_prob: {like: train}
