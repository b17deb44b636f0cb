# A large MoE: uneven pipeline stages and expert parallelism to train, fp8 and attention by request to generate.
name: GRPO of DeepSeek-V3, colocated
framework: nemo-rl
cluster: {device: h200, nodes: 64}
models:
  actor: deepseek-v3
algorithm: grpo
workload:
  prompts: 512
  samples_per_prompt: 16
  minibatches: 4
  prompt_length: 512
  response_length: {mean: 3000, max: 16384}
placement:
  generate: {mesh: all, backend: sglang, tp: 16, ep: 16, attention_dp: true, precision: fp8, memory_fraction: 0.75, offload: true}
  train:
    mesh: all
    tp: 2
    pp: 16
    ep: 16
    etp: 1
    stage_layers: auto
    recompute: full
    micro_tokens: 17408
    offload: true
  old_log_prob: {like: train}
