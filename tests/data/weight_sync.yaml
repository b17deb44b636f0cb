# Each row of weight_sync.csv as a job of one train and one generate RPC. The row gives the devices and their number.
# Where it leaves out a layout, the layout here is a usual one for the model, and where it leaves out the device, an H100.

# checkpoint-engine keeps one shard of the weights in each device's host memory, loads it, and broadcasts whole tensors.
# That is the sync of an offloaded FSDP trainer, under no RL framework.
ckpt-glm-4.5-air-8: &checkpoint-engine
  framework: none
  calibration: {none: {sync_gathers_whole_tensors: 1}}
  model: glm-4.5-air
  train: {backend: fsdp, offload: true}
  generate: {tp: 8}
ckpt-qwen3-235b-a22b-instruct-2507-8:
  <<: *checkpoint-engine
  model: qwen3-235b-a22b
# These four keep fp8 weights on the host. A trainer's weights have 16 bits, so the scenario loads twice the bytes.
ckpt-deepseek-v3.1-16: &deepseek
  <<: *checkpoint-engine
  model: deepseek-v3
  generate: {tp: 16, precision: fp8}
ckpt-deepseek-v3.1-256: *deepseek
ckpt-kimi-k2-instruct-16: &kimi
  <<: *deepseek
  # The shape is that of github.com/sgl-project/ome@17b77edad23b:pkg/hfutil/modelconfig/testdata/kimi_k2_instruct.json.
  model: {preset: deepseek-v3, heads: 64, kv_heads: 64, experts: 384, dense_layers: 1, vocab: 163840}
ckpt-kimi-k2-instruct-256: *kimi

# A run without the checkpoint engine is given as a release that lacks it.
verl-qwen3-30b-a3b-ckpt: &verl-30b
  framework: verl
  model: qwen3-30b-a3b
  train: {backend: megatron, tp: 2, ep: 8, etp: 1}
  generate: {tp: 4}
verl-qwen3-30b-a3b-plain:
  <<: *verl-30b
  software: {verl: "0.6.1"}
verl-qwen3-235b-a22b-ckpt: &verl-235b
  framework: verl
  model: qwen3-235b-a22b
  train: {backend: megatron, tp: 4, pp: 8, ep: 8, etp: 1, stage_layers: auto}
  generate: {tp: 8}
verl-qwen3-235b-a22b-plain:
  <<: *verl-235b
  software: {verl: "0.6.1"}
# No key chooses NeMo RL's transport, so these two share one scenario.
nemo-dsv3-nccl: &nemo
  framework: nemo-rl
  model: deepseek-v3
  train: {backend: megatron, pp: 16, ep: 16, etp: 1, stage_layers: auto}
  generate: {tp: 32}
nemo-dsv3-nixl: *nemo

# The 30 receivers of this benchmark run no engine, and each gets every tensor.
verl-ckpt-nccl-30b:
  framework: verl
  model: qwen3-30b-a3b
  train: {backend: fsdp}
  generate: {tp: 1}
