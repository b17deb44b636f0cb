N=2
uv run rl --model.name Qwen/Qwen3-4B --deployment.num-infer-gpus $N --inference --trainer.model.lora \
  --no-trainer.model.ac-offloading --orchestrator '{"batch_size": 64, "group_size": 4}' --seq-len=4096
