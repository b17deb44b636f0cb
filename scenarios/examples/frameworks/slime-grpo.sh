#!/bin/bash
# GRPO of Qwen3-8B under slime, with the trainer and the engines on the same devices.
set -e
source "$(dirname "${BASH_SOURCE[0]}")/slime-models/qwen3-8b.sh"

BATCH=(--rollout-batch-size 64 --n-samples-per-prompt 8 --num-steps-per-rollout 2 --num-rollout 500)
LENGTHS=(--rollout-max-prompt-len 1024 --rollout-max-response-len 8192)
TRAINER=(
  --tensor-model-parallel-size 2 --sequence-parallel
  --recompute-granularity full --recompute-method uniform --recompute-num-layers 1
  --use-dynamic-batch-size --max-tokens-per-gpu 12288 --balance-data
)
ENGINES=(--rollout-num-gpus-per-engine 2 --sglang-mem-fraction-static 0.7 --sglang-cuda-graph-bs 1 2 4 $(seq 8 8 128))

ray job submit -- python3 train.py \
  --actor-num-nodes "${NODES:-1}" --actor-num-gpus-per-node 8 --colocate \
  --hf-checkpoint "$HOME/models/Qwen3-8B" --ref-load "$HOME/models/Qwen3-8B-megatron" \
  --prompt-data "$HOME/data/math.jsonl" --rm-type math --use-kl-loss --kl-loss-coef 0.001 \
  "${MODEL_ARGS[@]}" "${BATCH[@]}" "${LENGTHS[@]}" "${TRAINER[@]}" "${ENGINES[@]}" "$@"
