# GRPO of Qwen2.5-7B on one node, with everything colocated.
set -x
: "${GPUS:=8}"

uv run --isolated --extra fsdp -m skyrl.train.entrypoints.main_base \
  data.train_data="['$HOME/data/math/train.parquet']" \
  trainer.policy.model.path=Qwen/Qwen2.5-7B-Instruct \
  trainer.placement.policy_num_gpus_per_node=$GPUS \
  trainer.placement.ref_num_gpus_per_node=$GPUS \
  trainer.train_batch_size=128 \
  trainer.policy_mini_batch_size=32 \
  trainer.micro_train_batch_size_per_gpu=4 \
  trainer.micro_forward_batch_size_per_gpu=8 \
  trainer.max_prompt_length=1024 \
  trainer.logger=console \
  generator.n_samples_per_prompt=8 \
  generator.sampling_params.max_generate_length=3072 \
  generator.inference_engine.num_engines=$((GPUS / 2)) \
  generator.inference_engine.tensor_parallel_size=2 \
  generator.inference_engine.gpu_memory_utilization=0.7 \
  "$@"
