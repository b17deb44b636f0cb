version: 1
name: Version 1
framework: verl
cluster:
  pools:
    - {device: h20, nodes: 1, hosts: "gen[1-1]", host_memory: 2TiB}
    - {device: {preset: h100-80gb, memory: 78GiB}, nodes: 1, network: 400Gb/s}
models:
  actor: Qwen/Qwen2.5-1.5B-Instruct
  ref: {preset: qwen2.5-1.5b}
  critic: {layers: 4, hidden: 512, heads: 8, ffn: 1k, vocab: 32000, head: value}
algorithm: ppo
rpcs:
  generate: {staleness: 1}
  reward: {type: host, time: 2s, after: [generate]}
workload:
  iterations: 3
  prompts: 64
  samples_per_prompt: 2
  minibatches: 2
  prompt_length: {observed: [90, 120, 300]}
  response_length: {mean: 400, max: 2k, at_max: 0.02}
placement:
  generate: {mesh: gen1, backend: sglang, tp: 2, memory_fraction: 0.7, sync: {mode: push}}
  train: {mesh: 8-15, tp: 2, pp: 2, stage_layers: [15, 13], micro_tokens: 4k, recompute: [norm, mlp], offload: [optimizer]}
  old_log_prob: {like: train, logits_chunk: 1024}
  ref_log_prob: {mesh: "8-11", backend: fsdp, micro_batch: 4, offload: true}
  train_critic: {mesh: [12, 13, 14, 15], cost: {time: 1.5s, static: 2GiB, active: 1GB}}
  values: {like: train_critic}
calibration:
  verl: {call_overhead: 100ms}
