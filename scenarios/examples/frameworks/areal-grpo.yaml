# The parts of an AReaL config that decide time and memory. `sim import areal` reads it.
cluster: {n_nodes: 2, n_gpus_per_node: 8}
train_dataset: {batch_size: 256, max_length: 1024}
gconfig: {n_samples: 8, max_new_tokens: 4096}
rollout: {backend: "sglang:d4t2", max_head_offpolicyness: 1}
sglang: {mem_fraction_static: 0.8}
actor:
  backend: "fsdp:d8"
  path: Qwen/Qwen2.5-7B-Instruct
  gradient_checkpointing: true
  mb_spec: {max_tokens_per_mb: 10240}
  use_decoupled_loss: true
  kl_ctl: 0
