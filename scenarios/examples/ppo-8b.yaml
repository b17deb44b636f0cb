# PPO as ReaLHF runs it: each of six RPCs has its own mesh and layout, and a trained model's weights travel to
# the RPC that reads them and back.
name: PPO of Llama-3.1-8B, a layout for each RPC
framework: realhf
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: llama-3.1-8b
  ref: llama-3.1-8b
  critic: {preset: llama-3.1-8b, head: value}
  reward: {preset: llama-3.1-8b, head: value}
rpcs:
  generate: {type: generate, model: actor}
  ref_log_prob: {type: infer, model: ref, after: [generate]}
  reward: {type: infer, model: reward, after: [generate]}
  values: {type: infer, model: critic, after: [generate]}
  train: {type: train, model: actor, after: [ref_log_prob, reward, values]}
  train_critic: {type: train, model: critic, after: [ref_log_prob, reward, values]}
workload: {iterations: 5, prompts: 512, minibatches: 8, prompt_length: 1024, response_length: 1024}
placement:
  generate: {mesh: all, backend: megatron, tp: 2, memory_fraction: 0.4, sync: {mode: round_trip}}
  ref_log_prob: {mesh: node0, pp: 2, micro_batch: 4, offload: true}
  reward: {mesh: "node1:0-3", micro_batch: 4, offload: true}
  values: {mesh: "node1:4-7", micro_batch: 4, sync: {mode: round_trip}}
  train: {mesh: node0, tp: 4, micro_batch: 2}
  train_critic: {mesh: node1, tp: 2, pp: 2, micro_batch: 1}
