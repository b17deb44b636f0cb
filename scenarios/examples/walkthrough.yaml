# The job of docs/walkthrough.md. Every cost is given, so each figure of its replay can be worked out by hand.
name: A small job on four devices
cluster: {device: {memory: 80GiB}, nodes: 1, devices_per_node: 4}
models:
  actor: {}
  ref: {}
workload: {iterations: 4}
rpcs:
  generate: {type: generate, model: actor}
  ref_log_prob: {type: infer, model: ref, after: [generate]}
  train: {type: train, model: actor, after: [ref_log_prob]}
placement:
  generate: {mesh: 0-1, cost: {time: 6s, static: 10GiB, active: 50GiB}, sync: {time: 1s}}
  ref_log_prob: {mesh: 2-3, cost: {time: 2s, static: 10GiB, active: 5GiB}}
  train: {mesh: 2-3, cost: {time: 3s, static: 40GiB, active: 20GiB}}
