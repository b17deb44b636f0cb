# A model without a preset: its shape comes from a Hugging Face config.json, here of a made-up MoE.
name: Fine-tuning a 10B MoE from its config.json
cluster: {device: h200, nodes: 1}
models:
  actor: {config: small-moe}
algorithm: sft
workload: {prompts: 256, prompt_length: 0, response_length: 4096}
placement:
  train: {mesh: all, ep: 8, micro_batch: 2}
