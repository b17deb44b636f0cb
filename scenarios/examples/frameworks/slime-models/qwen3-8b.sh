# The sizes of Qwen3-8B, as Megatron's flags.
MODEL_ARGS=(
  --num-layers 36 --hidden-size 4096 --ffn-hidden-size 12288 --vocab-size 151936
  --num-attention-heads 32 --group-query-attention --num-query-groups 8 --kv-channels 128 --qk-layernorm
  --swiglu --disable-bias-linear --untie-embeddings-and-output-weights
  --normalization RMSNorm --norm-epsilon 1e-6 --position-embedding-type rope --rotary-base 1000000
)
