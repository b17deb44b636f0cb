# DPO has no generation: the reference scores a chosen and a rejected answer to each prompt, and the actor
# trains on both.
name: DPO of Llama-3.1-8B
cluster: {device: a100-80gb, nodes: 1}
models:
  actor: llama-3.1-8b
  ref: llama-3.1-8b
algorithm: dpo
workload:
  prompts: 128
  prompt_length: {mean: 300, max: 1024}
  response_length: {mean: 500, max: 2048}
placement:
  train: {mesh: all, backend: fsdp, recompute: full, micro_tokens: 8192}
  ref_log_prob: {like: train, micro_tokens: 16384}
