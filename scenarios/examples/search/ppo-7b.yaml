# No placement: `sim search` finds one. With no framework, every RPC may have its own mesh and layout.
name: PPO of Qwen2.5-7B on 16 GPUs
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: qwen2.5-7b
  ref: qwen2.5-7b
  critic: {preset: qwen2.5-7b, head: value}
  reward: {preset: qwen2.5-7b, head: value}
algorithm: ppo
workload:
  prompts: 1024
  minibatches: 4
  prompt_length: 512
  response_length: {mean: 1000, max: 4096}
