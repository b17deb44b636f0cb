# A large MoE with long responses: the search also chooses ep, the pipeline and what to recompute.
name: GRPO of Qwen3-235B on 1,024 GPUs
cluster: {device: h100-80gb, nodes: 128}
models:
  actor: qwen3-235b-a22b
  ref: qwen3-235b-a22b
algorithm: grpo
workload:
  prompts: 512
  samples_per_prompt: 16
  minibatches: 4
  prompt_length: 512
  response_length: {mean: 4000, max: 16384}
