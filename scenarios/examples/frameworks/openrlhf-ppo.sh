# PPO of Qwen2.5-7B with a small critic and a rule-based reward, on one node that everything shares.
set -x

python3 -m openrlhf.cli.train_ppo_ray \
  --actor.model_name_or_path Qwen/Qwen2.5-7B-Instruct \
  --critic.model_name_or_path Qwen/Qwen2.5-1.5B-Instruct \
  --reward.remote_url check_answer.py \
  --data.prompt_dataset data/math \
  --data.max_len 4096 --rollout.max_new_tokens 3072 \
  --rollout.batch_size 128 --rollout.n_samples_per_prompt 4 --train.batch_size 128 \
  --train.micro_batch_size 2 --rollout.micro_batch_size 4 \
  --train.colocate_all --vllm.enable_sleep --ds.enable_sleep \
  --vllm.num_engines 4 --vllm.tensor_parallel_size 2 --vllm.gpu_memory_utilization 0.6 \
  --ds.zero_stage 3 --ds.packing_samples --actor.gradient_checkpointing_enable \
  "$@"
