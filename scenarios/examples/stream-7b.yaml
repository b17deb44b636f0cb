# The job of grpo-7b-split.yaml as a stream: groups start as soon as there is room, and the trainer takes whichever
# have finished. Try --set rpcs.generate.stream.at_sync=drain to see the long responses hold up each sync.
name: GRPO of Qwen2.5-7B, streaming with partial rollouts
framework: verl
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: qwen2.5-7b
algorithm: grpo
rpcs:
  generate:
    stream: {ahead: 1, at_sync: recompute}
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
