// The values are those of examples/configs at 7ea279a.
#include "scenarios/frameworks/nemo_rl/usual_configs.h"

namespace sim::nemo_rl {
namespace {

using Words = std::initializer_list<std::string_view>;

class UsualConfig {
 public:
  UsualConfig(const Position& position, Settings& settings) : position_(position), settings_(settings) {}

  /// grpo_math_1B.yaml, with its own section under the name `algorithm`.
  void add_math(std::string_view algorithm) {
    add(algorithm, {"num_prompts_per_step=32", "num_generations_per_prompt=16"});
    add("cluster.", {"num_nodes=1", "gpus_per_node=1"});
    add("loss_fn.", {"reference_policy_kl_penalty=0.01"});
    add("data.", {"max_input_seq_length=${policy.max_total_sequence_length}"});
    add("policy.", {"model_name=Qwen/Qwen2.5-1.5B", "train_global_batch_size=512", "train_micro_batch_size=4",
                    "max_total_sequence_length=512", "sequence_packing.enabled=true",
                    "make_sequence_length_divisible_by=${policy.dtensor_cfg.tensor_parallel_size}"});
    add_trainer("policy.");
    add("policy.generation.",
        {"max_new_tokens=${policy.max_total_sequence_length}", "vllm_cfg.gpu_memory_utilization=0.6",
         "vllm_cfg.precision=${policy.precision}"});
  }

  /// ppo_math_1B.yaml.
  void add_ppo() {
    add_math("ppo.");
    add("", {"ppo.ppo_epochs=4", "loss_fn.reference_policy_kl_penalty=0",
             "policy.max_total_sequence_length=16384", "data.max_input_seq_length=2048"});
    add("value.",
        {"model_name=${policy.model_name}", "train_global_batch_size=${policy.train_global_batch_size}",
         "train_micro_batch_size=${policy.train_micro_batch_size}",
         "max_total_sequence_length=${policy.max_total_sequence_length}"});
    add_trainer("value.");
  }

  /// vlm_grpo_3B.yaml.
  void add_vision() {
    add_math("grpo.");
    add("", {"grpo.num_prompts_per_step=8", "cluster.gpus_per_node=2"});
    add("policy.",
        {"model_name=Qwen/Qwen2.5-VL-3B-Instruct", "train_global_batch_size=128", "train_micro_batch_size=1",
         "logprob_batch_size=4", "max_total_sequence_length=2048", "sequence_packing.enabled=false",
         "dynamic_batching.enabled=true", "generation.max_new_tokens=1024"});
  }

  /// grpo_math_1B_megatron_single_controller.yaml.
  void add_single_controller() {
    add_math("grpo.");
    add("", {"cluster.gpus_per_node=2", "data_plane.enabled=true", "policy.dtensor_cfg.enabled=false",
             "policy.megatron_cfg.enabled=true"});
    add("policy.generation.", {"vllm_cfg.async_engine=true", "colocated.enabled=false",
                               "colocated.resources.gpus_per_node=1", "colocated.resources.num_nodes=1"});
    add("async_rl.", {"min_groups_for_streaming_train=${grpo.num_prompts_per_step}",
                      "max_inflight_prompts=${grpo.num_prompts_per_step}"});
  }

 private:
  void add(std::string_view prefix, Words words) {
    for (const std::string_view word : words)
      settings_.apply_override(fmt::format("{}{}", prefix, word), position_);
  }

  void add_trainer(std::string_view prefix) {
    add(prefix, {"precision=bfloat16", "logprob_batch_size=${.train_micro_batch_size}",
                 "dtensor_cfg.enabled=true", "dtensor_cfg._v2=true", "dtensor_cfg.tensor_parallel_size=1"});
    for (const std::string_view way : {"sequence_packing.", "dynamic_batching."})
      add(fmt::format("{}{}", prefix, way),
          {"train_mb_tokens=${mul:${..max_total_sequence_length},${..train_micro_batch_size}}",
           "logprob_mb_tokens=${mul:${..max_total_sequence_length},${..logprob_batch_size}}"});
  }

  const Position& position_;
  Settings& settings_;
};

}  // namespace

bool add_usual_config(std::string_view program, const Position& position, Settings& settings) {
  UsualConfig config(position, settings);
  if (program == "run_grpo.py" || program == "run_grpo_math.py") {
    config.add_math("grpo.");
  } else if (program == "run_ppo.py") {
    config.add_ppo();
  } else if (program == "run_vlm_grpo.py") {
    config.add_vision();
  } else if (program == "run_grpo_single_controller.py") {
    config.add_single_controller();
  } else {
    return false;
  }
  return true;
}

}  // namespace sim::nemo_rl
