# With a profile of each RPC, nothing is estimated and the model needs no shape: the replay is exact.
name: A profiled job with a rule-based reward
cluster: {device: h100-80gb, nodes: 2}
models:
  actor: {}
workload: {iterations: 8}
rpcs:
  generate: {type: generate, model: actor, staleness: 1}
  grade: {type: host, time: 3s, after: [generate]}
  train: {type: train, model: actor, after: [grade]}
placement:
  generate: {mesh: 0-7, cost: {time: 40s, static: 14GiB, active: 50GiB}, sync: {time: 2s}}
  train: {mesh: 8-15, cost: {time: 25s, static: 30GiB, active: 28GiB}}
