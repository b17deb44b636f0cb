# The parts of a NeMo RL config that bear on time and memory: GRPO on Megatron, beside vLLM on the same node.
cluster: {num_nodes: 1, gpus_per_node: 8}
grpo: {num_prompts_per_step: 64, num_generations_per_prompt: 8}
loss_fn: {reference_policy_kl_penalty: 0.001}
data: {max_input_seq_length: 512}
policy:
  model_name: Qwen/Qwen2.5-7B-Instruct
  max_total_sequence_length: 4096
  train_global_batch_size: 256
  sequence_packing:
    enabled: true
    train_mb_tokens: ${mul:${policy.max_total_sequence_length}, 2}
    logprob_mb_tokens: ${mul:${policy.max_total_sequence_length}, 4}
  megatron_cfg:
    enabled: true
    tensor_model_parallel_size: 2
    sequence_parallel: true
    activation_checkpointing: true
  generation:
    backend: vllm
    max_new_tokens: ${policy.max_total_sequence_length}
    vllm_cfg: {tensor_parallel_size: 1, gpu_memory_utilization: 0.7}
    colocated: {enabled: true}
