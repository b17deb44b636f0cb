// The assertions of NeMo RL that concern a job's time or memory, or that an export must get past.
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

class Assertions {
 public:
  explicit Assertions(const Job& job) : job_(job), s_(job.s) {}

  /// See models/policy/lm_policy.py.
  void check_model(const std::string& section) {
    const bool is_megatron = job_.is_on_megatron(section);
    const bool packs = is_on(section + "sequence_packing.enabled");
    const bool is_dynamic = is_on(section + "dynamic_batching.enabled");
    refuse_if(is_megatron && is_on(section + "dtensor_cfg.enabled"),
              fmt::format("{0}megatron_cfg and {0}dtensor_cfg are both enabled", section));
    refuse_if(packs && is_dynamic, fmt::format("{0}sequence_packing excludes {0}dynamic_batching", section));
    const int tp = is_megatron ? check_megatron(section, packs, is_dynamic) : check_dtensor(section, packs);
    const bool checks_tp = section == "policy." && tp >= 4 && job_.release >= Release{0, 6} &&
                           !job_.input.skips_tp_check && !is_on("loss_fn.force_on_policy_ratio");
    const int training = s_.count(section + "train_micro_batch_size", 1);
    refuse_if(checks_tp && s_.count(section + "logprob_batch_size", training) != training,
              "from tp 4, policy.logprob_batch_size must equal policy.train_micro_batch_size, unless "
              "NRL_IGNORE_TP_ACCURACY_CHECK is set");
  }

  /// See `setup` in algorithms/grpo.py, and models/generation/vllm/vllm_generation.py.
  void check_generation() {
    refuse_if(job_.backend == "sglang" && !job_.is_colocated, "SGLang must be colocated");
    refuse_if(job_.backend == "megatron" && !job_.is_on_megatron("policy."),
              "generation on Megatron needs policy.megatron_cfg.enabled=true");
    if (job_.backend != "vllm") return;
    const std::string own = generation_key("vllm_cfg.");
    const bool is_asynchronous = is_on(own + "async_engine");
    needs(job_.is_a_stream, "asynchronous training", own + "async_engine");
    needs(s_.count(own + "pipeline_parallel_size", 1) > 1, "vLLM's pipeline", own + "async_engine");
    refuse_if(is_asynchronous &&
                  s_.count(own + "expert_parallel_size", 1) > s_.count(own + "tensor_parallel_size", 1),
              "vLLM's async_engine needs an expert_parallel_size of at most its tensor_parallel_size");
    const bool is_fp8 = s_.text(own + "precision") == "fp8";
    needs(is_fp8, "generation in fp8", kCorrects);
    refuse_if(s_.text(own + "kv_cache_dtype").starts_with("fp8") &&
                  (!is_fp8 || is_asynchronous || !job_.is_on_megatron("policy.") ||
                   s_.count("policy.megatron_cfg.pipeline_model_parallel_size", 1) > 1),
              "an fp8 cache needs fp8 weights, Megatron without a pipeline, and no async_engine");
  }

  /// See also examples/run_grpo.py, and algorithms/single_controller_utils/config.py.
  void check_algorithm() {
    const bool resamples = is_on(job_.own_key("use_dynamic_sampling"));
    needs(s_.number(job_.own_key("batch_multiplier"), 1) != 1, "a batch_multiplier",
          job_.own_key("use_dynamic_sampling"));
    const bool has_collector = is_on(job_.async_key("enabled"));
    const bool has_single_controller = !has_collector && s_.has("async_rl");
    refuse_if((is_on("loss_fn.force_on_policy_ratio") || has_single_controller) &&
                  minibatches_of(job_, "policy.") > 1,
              fmt::format("{} needs policy.train_global_batch_size to be the whole batch",
                          has_single_controller ? "the single controller" : "loss_fn.force_on_policy_ratio"));
    needs(has_collector, "asynchronous training", kCorrects);
    needs(has_single_controller, "the single controller", "data_plane.enabled");
    needs(has_single_controller && s_.text("async_rl.sampler.name") == "ready_first", "ready_first",
          kCorrects);
    refuse_if(has_collector && resamples, "asynchronous training excludes use_dynamic_sampling");
    refuse_if(has_collector && job_.is_colocated && job_.backend != "megatron",
              "asynchronous training needs policy.generation.colocated.enabled=false");
  }

 private:
  static constexpr const char* kCorrects = "loss_fn.use_importance_sampling_correction";

  bool is_on(const std::string& key) { return s_.flag(key, false); }
  void refuse_if(bool is_broken, std::string why) {
    if (is_broken) job_.draft.expect_refusal(std::move(why));
  }
  void needs(bool is_needed, std::string_view what, const std::string& key) {
    refuse_if(is_needed && !is_on(key), fmt::format("{} needs {}=true", what, key));
  }

  /// Gives its tp. See models/megatron/setup.py and data.py.
  int check_megatron(const std::string& section, bool packs, bool is_dynamic) {
    const std::string own = section + "megatron_cfg.";
    const int tp = s_.count(own + "tensor_model_parallel_size", 1);
    const int cp = s_.count(own + "context_parallel_size", 1);
    refuse_if(is_dynamic && s_.count(own + "pipeline_model_parallel_size", 1) > 1,
              fmt::format("{}dynamic_batching excludes a pipeline", section));
    needs(cp > 1, "Megatron's context parallelism", section + "sequence_packing.enabled");
    const std::int64_t multiple =
        std::int64_t{cp > 1 ? 2 * cp : 1} * (is_on(own + "sequence_parallel") ? tp : 1);
    const std::string padding = section + "make_sequence_length_divisible_by";
    refuse_if(
        packs && job_.release >= Release{0, 7} && s_.has(padding) && s_.count(padding, 1) % multiple != 0,
        fmt::format("{} must be a multiple of {}", padding, multiple));
    needs(s_.count(section + "logprob_chunk_size", 0, 0) > 0, "logprob_chunk_size",
          own + "defer_fp32_logits");
    refuse_if(is_on(own + "use_fused_linear_logprobs") &&
                  (packs || s_.flag(own + "distributed_data_parallel_config.overlap_param_gather", true)),
              "use_fused_linear_logprobs excludes sequence_packing and overlap_param_gather");
    return tp;
  }

  /// Gives its tp. See models/automodel/setup.py.
  int check_dtensor(const std::string& section, bool packs) {
    const std::string own = section + "dtensor_cfg.";
    const int tp = s_.count(own + "tensor_parallel_size", 1);
    const bool splits_context = s_.count(own + "context_parallel_size", 1) > 1;
    refuse_if(splits_context && packs, "DTensor's context parallelism excludes sequence_packing");
    refuse_if(splits_context && tp > 1 && is_on(own + "sequence_parallel"),
              "DTensor's context parallelism excludes sequence_parallel");
    refuse_if(packs && section == "value.", "a critic on DTensor excludes value.sequence_packing");
    needs(is_on(own + "lora_cfg.enabled"), "LoRA", own + "_v2");
    return tp;
  }

  const Job& job_;
  Settings& s_;
};

}  // namespace

void expect_refusals(const Job& job) {
  Assertions assertions(job);
  assertions.check_model("policy.");
  if (job.is_ppo) assertions.check_model("value.");
  assertions.check_generation();
  assertions.check_algorithm();
}

}  // namespace sim::nemo_rl
