# Four 70B models on 1,024 GPUs, where small RPCs are better off side by side than each on the whole cluster.
name: PPO of Llama-3.1-70B on 1,024 GPUs
cluster: {device: h100-80gb, nodes: 128}
models:
  actor: llama-3.1-70b
  ref: llama-3.1-70b
  critic: {preset: llama-3.1-70b, head: value}
  reward: {preset: llama-3.1-70b, head: value}
algorithm: ppo
workload:
  prompts: 8192
  minibatches: 8
  prompt_length: 1024
  response_length: {mean: 1000, max: 4096}
