#!/usr/bin/env bash
# GRPO of Qwen2.5-7B with verl, as one might launch it. `sim import verl` reads this without running it.
set -euo pipefail

MODEL=${MODEL:-Qwen/Qwen2.5-7B-Instruct}
NODES=${NODES:-2}
prompt=1024
response=$((4 * 1024))

actor=(
  actor_rollout_ref.model.path="$MODEL"
  actor_rollout_ref.actor.ppo_mini_batch_size=128
  actor_rollout_ref.actor.use_dynamic_bsz=True
  actor_rollout_ref.actor.ppo_max_token_len_per_gpu=$((2 * (prompt + response)))
  actor_rollout_ref.actor.use_kl_loss=True
)

python3 -m verl.trainer.main_ppo \
  algorithm.adv_estimator=grpo \
  data.train_files="$HOME/data/math/train.parquet" \
  data.train_batch_size=512 \
  data.max_prompt_length=$prompt \
  data.max_response_length=$response \
  "${actor[@]}" \
  actor_rollout_ref.rollout.name=vllm \
  actor_rollout_ref.rollout.n=8 \
  actor_rollout_ref.rollout.tensor_model_parallel_size=4 \
  actor_rollout_ref.rollout.gpu_memory_utilization=0.6 \
  trainer.nnodes="$NODES" \
  trainer.experiment_name="grpo-$(date +%F)" \
  "$@"
