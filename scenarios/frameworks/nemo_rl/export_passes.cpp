// The settings of the models that train and infer. They go on top of a config, so even a default is written.
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/nemo_rl/export.h"
#include "scenarios/frameworks/nemo_rl/input.h"

namespace sim::nemo_rl {
namespace {

class ModelWriter {
 public:
  /// A model that only infers has that RPC in both places.
  ModelWriter(const Scenario& scenario, const std::string& section, const Rpc& main, const Rpc& infer,
              Overrides& out)
      : scenario_(scenario),
        main_(main),
        e_(*main.placement),
        infer_(*infer.placement),
        shape_(scenario.shape_of(main)),
        is_megatron_(e_.backend == Backend::megatron),
        section_(section),
        own_(section + (is_megatron_ ? "megatron_cfg." : "dtensor_cfg.")),
        out_(out) {}

  void add_all() {
    out_.add(section_, "model_name", out_.path_of(main_));
    out_.add(section_, "precision", e_.precision == Precision::fp16 ? "float16" : "bfloat16");
    out_.add(section_, "megatron_cfg.enabled", is_megatron_);
    out_.add(section_, "dtensor_cfg.enabled", !is_megatron_);
    out_.add(own_, "context_parallel_size", e_.cp);
    out_.add(own_, "sequence_parallel", is_sequence_parallel());
    out_.add(own_, "activation_checkpointing", e_.recompute != Recompute());
    out_.add(own_, "env_vars.PYTORCH_CUDA_ALLOC_CONF",
             pass_behaviour_of(scenario_, main_).expandable_segments ? "expandable_segments:True"
                                                                     : "expandable_segments:False");
    if (is_megatron_) {
      add_megatron();
    } else {
      add_dtensor();
    }
    out_.freezes_vision |= freezes_the_tower();
    add_micro_batches();
    if (shape_.head == Head::lm) add_chunk();
    const std::string adapters = own_ + (is_megatron_ ? "peft." : "lora_cfg.");
    out_.add(adapters, "enabled", shape_.lora_rank > 0);
    if (shape_.lora_rank == 0) return;
    out_.add(adapters, "dim", shape_.lora_rank);
    if (!is_megatron_ && e_.tp > 1) out_.add(adapters, "use_triton", false);
  }

 private:
  bool is_sequence_parallel() const { return e_.sequence_parallel && e_.tp > 1; }
  bool has_deepep() const {
    return shape_.experts > 0 && constants_under(scenario_, main_).dispatches_by_domain;
  }
  bool freezes_the_tower() const { return shape_.vision && shape_.vision->frozen; }

  void add_megatron() {
    out_.add(own_, "tensor_model_parallel_size", e_.tp);
    out_.add(own_, "pipeline_model_parallel_size", e_.pp);
    out_.add(own_, "expert_model_parallel_size", shape_.experts > 0 ? e_.ep : 1);
    out_.add(own_, "expert_tensor_parallel_size", shape_.experts > 0 ? e_.etp : 1);
    const auto stages = megatron_stage_settings(e_, shape_.layers);
    if (stages.size() == 1) throw BadValue("it sets the layers of only the first and the last stage");
    for (const auto& [key, value] : stages) out_.add(own_, key, value);
    for (const std::string_view end : {"first", "last"}) {
      if (stages.empty()) out_.add(own_, fmt::format("num_layers_in_{}_pipeline_stage", end), "null");
    }
    // The method is always uniform, over one layer at a time.
    for (const auto& [key, value] : megatron_recompute_settings(e_.recompute)) {
      if (key == "recompute_granularity" || key == "recompute_modules") out_.add(own_, key, value);
    }
    const std::string ddp = own_ + "distributed_data_parallel_config.";
    out_.add(ddp, "grad_reduce_in_fp32", e_.gradient_precision == StatePrecision::fp32);
    const bool overlaps = pass_behaviour_of(scenario_, main_).overlaps_dp;
    out_.add(ddp, "overlap_grad_reduce", overlaps);
    out_.add(ddp, "overlap_param_gather", overlaps && e_.zero > 0);
    out_.add(own_, "optimizer.use_distributed_optimizer", e_.zero > 0);
    if (e_.zero == 0) out_.add(own_, "optimizer.use_precision_aware_optimizer", false);
    out_.add(own_, "optimizer.optimizer_cpu_offload", e_.cpu_optimizer);
    out_.add(own_, "optimizer.optimizer_offload_fraction", e_.cpu_optimizer ? 1 : 0);
    out_.add(own_, "fp8_cfg.enabled", e_.precision == Precision::fp8);
    if (shape_.experts > 0) {
      out_.add(own_, "moe_token_dispatcher_type", has_deepep() ? "flex" : "alltoall");
      out_.add(own_, "moe_enable_deepep", has_deepep());
    }
    if (freezes_the_tower()) {
      out_.add(own_, "freeze_config.freeze_vision_model", true);
      out_.add(own_, "freeze_config.freeze_vision_projection", true);
      out_.add(own_, "freeze_config.freeze_language_model", false);
    }
    if (shape_.head != Head::lm || shape_.mtp_layers == 0) return;
    out_.add(own_, "mtp_num_layers", shape_.train_mtp ? shape_.mtp_layers : 0);
    out_.trains_mtp = shape_.train_mtp;
  }

  void add_dtensor() {
    out_.add(own_, "_v2", true);
    out_.add(own_, "tensor_parallel_size", e_.tp);
    out_.add(own_, "expert_parallel_size", shape_.experts > 0 ? e_.ep : 1);
    out_.add(own_, "dp_replicate_size", e_.dp * e_.cp / e_.shard_ranks());
    out_.add(own_, "cpu_offload", e_.cpu_optimizer);
    if (has_deepep()) {
      out_.add(own_, "automodel_kwargs.backend._target_",
               "nemo_automodel.components.models.common.utils.BackendConfig");
      out_.add(own_, "automodel_kwargs.backend.dispatcher", "deepep");
    }
    if (freezes_the_tower()) out_.add(own_, "automodel_kwargs.freeze_config.freeze_vision_tower", true);
  }

  /// Only a budget of tokens avoids padding, so a count of sequences that are not padded becomes one.
  std::int64_t budget_of(const Execution& e) const {
    if (e.micro_tokens > 0) return e.micro_tokens;
    return std::int64_t{e.micro_batch} * main_.workload.flattened().longest_sequence();
  }

  void add_micro_batches() {
    const bool pads = e_.padded && e_.micro_tokens == 0;
    // DTensor cannot pack for a split context, a vision tower or a value head.
    const bool packs = is_megatron_ || (e_.cp == 1 && !shape_.vision && shape_.head == Head::lm);
    out_.add(section_, "sequence_packing.enabled", !pads && packs);
    out_.add(section_, "dynamic_batching.enabled", !pads && !packs);
    out_.add(section_, "train_micro_batch_size", pads ? e_.micro_batch : 1);
    out_.add(section_, "logprob_batch_size", pads ? infer_.micro_batch : 1);
    out_.add(section_, "make_sequence_length_divisible_by",
             (e_.cp > 1 ? 2 * e_.cp : 1) * (is_sequence_parallel() || !is_megatron_ ? e_.tp : 1));
    if (pads && e_.tp >= 4 && e_.micro_batch != infer_.micro_batch && out_.environment.empty()) {
      out_.environment.push_back(fmt::format("{}=1", kSkipsTpCheck));
      out_.remarks.emplace_back(
          "From tp 4, two sizes of micro-batch give slightly different log-probabilities.");
    }
    if (pads) return;
    const std::string way = section_ + (packs ? "sequence_packing." : "dynamic_batching.");
    out_.add(way, "train_mb_tokens", budget_of(e_));
    out_.add(way, "logprob_mb_tokens", budget_of(infer_));
  }

  /// Megatron has one size for all its passes, and the smaller needs less memory.
  void add_chunk() {
    int chunk = infer_.logits_chunk;
    if (is_megatron_ && e_.logits_chunk > 0 && (chunk == 0 || e_.logits_chunk < chunk))
      chunk = e_.logits_chunk;
    out_.add(section_, "logprob_chunk_size", chunk > 0 ? std::to_string(chunk) : "null");
    if (!is_megatron_) return;
    out_.add(own_, "defer_fp32_logits", chunk > 0);
    out_.add(own_, "use_fused_linear_logprobs", false);
  }

  const Scenario& scenario_;
  const Rpc& main_;
  const Execution& e_;
  const Execution& infer_;
  const ModelShape& shape_;
  bool is_megatron_;
  std::string section_;
  std::string own_;  ///< The keys of its backend start with this.
  Overrides& out_;
};

}  // namespace

void add_model(const Scenario& scenario, const std::string& section, const Rpc& train, const Rpc* infer,
               Overrides& out) {
  out.add(section, "train_global_batch_size", train.workload.sequences() / train.workload.minibatches);
  ModelWriter(scenario, section, train, infer != nullptr ? *infer : train, out).add_all();
  if (scenario.shape_of(train).head == Head::value)
    out.add(section, "reward_model_cfg.enabled", train.placement->backend == Backend::fsdp);
}

/// See examples/configs/grpo_rm_1B.yaml.
void add_reward_model(const Scenario& scenario, const Rpc& reward, Overrides& out) {
  const std::string section = "env.reward_model.";
  out.add("data.", "default.env_name", "reward_model");
  ModelWriter(scenario, section, reward, reward, out).add_all();
  out.add(section, "batch_size", reward.placement->micro_batch);
  out.add(section, "tokenizer.name", "${env.reward_model.model_name}");
  out.add(section, "max_model_len", "${policy.max_total_sequence_length}");
  out.add(section, "reward_model_cfg.enabled", true);
  out.add(section, "reward_model_cfg.reward_model_type", "bradley_terry");
  out.add(section, "offload_optimizer_for_logprob", false);
  for (const std::string_view key : {"checkpoint_path", "max_grad_norm", "dtensor_cfg.custom_parallel_plan"})
    out.add(section, key, "null");
}

}  // namespace sim::nemo_rl
