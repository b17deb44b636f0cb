#include "scenarios/frameworks/common/export.h"

#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/slime/model_flags.h"
#include "scenarios/frameworks/slime/slime.h"

namespace sim::slime {
namespace {

class PlanWriter {
 public:
  PlanWriter(const Scenario& scenario, const Roles& roles, Overrides& out)
      : scenario_(scenario),
        roles_(roles),
        out_(out),
        trainer_(*roles.train->placement),
        engine_(*roles.generate->placement),
        shape_(scenario.shape_of(*roles.train)),
        is_colocated_(is_colocated(scenario)) {}

  std::string write() {
    add_devices();
    add_checkpoint();
    add_workload();
    add_passes();
    if (trainer_.backend == Backend::fsdp) {
      add_fsdp();
    } else {
      add_megatron();
    }
    add_micro_batch();
    add_engine();
    add_admission();
    const Rpc& generate = *roles_.generate;
    return !is_colocated_ && (generate.stream || generate.staleness > 0) ? "python3 train_async.py"
                                                                         : "python3 train.py";
  }

 private:
  void add_switch_if(bool holds, std::string_view name) {
    if (holds) out_.add_switch(name);
  }
  int node() const { return scenario_.cluster.pools.front().devices_per_node; }

  void add_pool(const std::string& role, int devices) {
    const int per_node = devices % node() == 0 ? node() : devices;
    out_.add_flag(role + "-num-nodes", devices / per_node);
    out_.add_flag(role + "-num-gpus-per-node", per_node);
  }

  void add_offload(const std::string& side, bool offloads) {
    if (offloads != is_colocated_) out_.add_switch((offloads ? "offload-" : "no-offload-") + side);
  }

  void add_devices() {
    out_.add_flag("num-gpus-per-node", node());
    add_pool("actor", trainer_.mesh.size());
    int first_free = trainer_.mesh.size();
    if (roles_.train_critic != nullptr && roles_.train_critic->placement->mesh != trainer_.mesh) {
      add_pool("critic", roles_.train_critic->placement->mesh.size());
      first_free += roles_.train_critic->placement->mesh.size();
    }
    add_switch_if(is_colocated_, "colocate");
    if (!is_colocated_) out_.add_flag("rollout-num-gpus", engine_.mesh.size());
    if (!is_colocated_ && first_free % std::min(node(), engine_.tp * engine_.pp) != 0)
      out_.warnings.emplace_back(
          "slime starts its engines right after the trainer's devices, so one may span two nodes");
    add_offload("train", trainer_.offload == kOffloadAll);
    add_offload("rollout", engine_.offload.contains(ModelState::weights));
  }

  /// The engine takes its precision from the checkpoint, so another one needs a converted copy.
  void add_checkpoint() {
    std::string path = out_.plain_path_of(*roles_.train);
    const Precision wanted = engine_.precision == Precision::fp16 ? Precision::bf16 : engine_.precision;
    if (precision_of_checkpoint(path, shape_) != wanted &&
        precision_of_checkpoint(path, ModelShape()) == Precision::bf16) {
      path = fmt::format("{}-{}", path.substr(0, path.find_last_not_of('/') + 1), name_of(wanted));
      out_.remarks.push_back(
          fmt::format("The engine loads --hf-checkpoint as it is, so convert that to {}.", name_of(wanted)));
    }
    out_.add_flag("hf-checkpoint", path);
    if (shape_.lora_rank == 0) return;
    out_.add_flag("lora-rank", shape_.lora_rank);
    out_.warnings.emplace_back("only slime's fork miles has LoRA, and slime itself ignores --lora-rank");
  }

  void add_workload() {
    const Workload workload = roles_.generate->workload.flattened();
    const Workload& trained = roles_.train->workload;
    out_.add_flag("rollout-batch-size", workload.prompts);
    out_.add_flag("n-samples-per-prompt", workload.samples_per_prompt);
    out_.add_flag("global-batch-size", trained.sequences() / trained.minibatches);
    out_.add_flag("rollout-max-prompt-len", std::max(1, workload.prompt_length.value().max));
    out_.add_flag("rollout-max-response-len", workload.response_length.value().max);
    if (roles_.generate->workload.turns.max > 1)
      out_.warnings.emplace_back(
          "slime has no flag for turns or tools; a --custom-generate-function-path must make them");
    if (workload.filtered > 0)
      out_.add_flag("dynamic-sampling-filter-path",
                    "slime.rollout.filter_hub.dynamic_sampling_filters.check_reward_nonzero_std");
  }

  void add_passes() {
    const bool has_critic = roles_.train_critic != nullptr;
    out_.add_flag("advantage-estimator", has_critic ? "ppo" : "grpo");
    add_switch_if(roles_.ref_log_prob != nullptr, "use-kl-loss");
    out_.remarks.emplace_back("Give --ref-load, which holds the first weights, and --num-rollout.");
    const bool can_skip = roles_.train->workload.minibatches == 1 && !has_critic &&
                          scenario_.software.framework >= Release{0, 3};
    add_switch_if(roles_.old_log_prob == nullptr && !can_skip, "use-rollout-logprobs");
    if (roles_.old_log_prob != nullptr && can_skip) {
      out_.add_switch("use-routing-replay");
      out_.remarks.emplace_back(
          "With one optimizer step, slime skips old_log_prob. --use-routing-replay keeps it, as GSPO would.");
    }
    if (trainer_.entropy == true && scenario_.software.framework >= Release{0, 3, 1}) {
      out_.add_flag("entropy-coef", "0.001");
      out_.remarks.emplace_back("The entropy is computed only if --entropy-coef is not 0; give your own.");
    }
    if (trainer_.expandable_segments == true) out_.environment.emplace_back(kExpandableSegments);
    add_switch_if(trainer_.precision == Precision::fp16, "fp16");
    if (const auto bucket = std::llround(constants_under(scenario_, *roles_.train).sync_bucket);
        bucket != kUsualBucket)
      out_.add_flag("update-weight-buffer-size", bucket);
  }

  void add_fsdp() {
    out_.add_flag("train-backend", "fsdp");
    add_switch_if(trainer_.recompute != Recompute(), "gradient-checkpointing");
    add_switch_if(trainer_.cpu_optimizer, "fsdp-cpu-offload");
    if (!constants_under(scenario_, *roles_.train).uses_flash2(Backend::fsdp))
      out_.add_flag("attn-implementation", "flash_attention_3");
  }

  /// These are keys of Megatron's config, with their values as Hydra spells them.
  void add_megatron_settings(const std::vector<std::pair<std::string, std::string>>& settings) {
    for (auto [name, value] : settings) {
      std::ranges::replace(name, '_', '-');
      if (name.starts_with("num-layers-in-"))
        name = fmt::format("decoder-{}-pipeline-num-layers", mentions(name, {"first"}) ? "first" : "last");
      std::erase_if(value, [](char c) { return c == '[' || c == ']' || c == '\''; });
      const std::vector<std::string_view> items = split(value, ',');
      out_.add_flag(name, items.front());
      out_.words.insert(out_.words.end(), items.begin() + 1, items.end());
    }
  }

  void add_megatron() {
    add_shape_flags(shape_, out_);
    out_.remarks.emplace_back(
        "The model's flags give only its sizes. Add its norms, rotary embedding, router and any --spec from "
        "scripts/models/.");
    if (shape_.train_mtp) out_.add_flag("mtp-num-layers", shape_.mtp_layers);
    add_switch_if(shape_.train_mtp, "enable-mtp-training");
    out_.trains_mtp = shape_.train_mtp;
    out_.add_flag("tensor-model-parallel-size", trainer_.tp);
    add_switch_if(trainer_.sequence_parallel && trainer_.tp > 1, "sequence-parallel");
    out_.add_flag("pipeline-model-parallel-size", trainer_.pp);
    if (shape_.experts > 0) {
      out_.add_flag("expert-model-parallel-size", trainer_.ep);
      out_.add_flag("expert-tensor-parallel-size", trainer_.etp);
      const bool has_deepep = constants_under(scenario_, *roles_.train).dispatches_by_domain;
      out_.add_flag("moe-token-dispatcher-type", has_deepep ? "flex" : "alltoall");
      add_switch_if(has_deepep, "moe-enable-deepep");
    }
    const auto stages = megatron_stage_settings(trainer_, shape_.layers);
    add_megatron_settings(stages);
    if (trainer_.vpp > 1 && stages.empty())
      out_.add_flag("num-virtual-stages-per-pipeline-rank", trainer_.vpp);
    add_megatron_settings(megatron_recompute_settings(trainer_.recompute));
    out_.add_switch(trainer_.gradient_precision == StatePrecision::fp32 ? "accumulate-allreduce-grads-in-fp32"
                                                                        : "grad-reduce-in-bf16");
    add_switch_if(trainer_.cpu_optimizer, "optimizer-cpu-offload");
    add_switch_if(trainer_.cpu_optimizer, "use-precision-aware-optimizer");
    add_switch_if(trainer_.dp_overlap == true, "overlap-grad-reduce");
    add_switch_if(trainer_.dp_overlap == true, "overlap-param-gather");
    out_.add_flag("attention-backend", trainer_.flash_attention ? "auto" : "unfused");
    // Megatron's dropout is on by default.
    out_.add_flag("attention-dropout", 0);
    out_.add_flag("hidden-dropout", 0);
    if (trainer_.precision != Precision::fp8) return;
    out_.add_flag("fp8-format", "e4m3");
    out_.add_flag("fp8-recipe", "blockwise");
  }

  void add_micro_batch() {
    if (trainer_.cp > 1) out_.add_flag("context-parallel-size", trainer_.cp);
    out_.add_switch("balance-data");
    if (trainer_.micro_tokens == 0) return out_.add_flag("micro-batch-size", trainer_.micro_batch);
    out_.add_switch("use-dynamic-batch-size");
    out_.add_flag("max-tokens-per-gpu", divide_rounding_up(trainer_.micro_tokens, trainer_.cp));
  }

  void add_engine() {
    const int schedulers = engine_.schedulers();
    out_.add_flag("rollout-num-gpus-per-engine", engine_.tp * engine_.pp);
    if (engine_.pp > 1) out_.add_flag("sglang-pp-size", engine_.pp);
    if (engine_.ep > 1 && shape_.experts > 0) out_.add_flag("sglang-ep-size", engine_.ep);
    add_switch_if(schedulers > 1, "sglang-enable-dp-attention");
    if (schedulers > 1) out_.add_flag("sglang-dp-size", schedulers);
    out_.add_flag("sglang-mem-fraction-static", engine_.memory_fraction);
    out_.add_flag("sglang-max-running-requests", engine_.max_sequences);
    out_.add_flag("sglang-chunked-prefill-size", engine_.max_batched_tokens);
    if (engine_.cuda_graph && engine_.largest_graph > 0)
      out_.add_flag("sglang-cuda-graph-max-bs", divide_rounding_up(engine_.largest_graph, schedulers));
    add_switch_if(!engine_.cuda_graph, "sglang-disable-cuda-graph");
    add_switch_if(!engine_.prefix_cache, "sglang-disable-radix-cache");
    add_switch_if(engine_.async_scheduling == false, "sglang-disable-overlap-schedule");
    if (engine_.kv_precision == Precision::fp8) out_.add_flag("sglang-kv-cache-dtype", "fp8_e4m3");
    if (engine_.routing == Routing::round_robin) out_.add_flag("router-policy", "round_robin");
    if (engine_.draft_tokens == 0) return;
    out_.add_flag("sglang-speculative-algorithm", "EAGLE");
    out_.add_flag("sglang-speculative-num-steps", engine_.draft_tokens);
    out_.add_flag("sglang-speculative-eagle-topk", 1);
    out_.add_flag("sglang-speculative-num-draft-tokens", engine_.draft_tokens + 1);
  }

  void add_admission() {
    const Rpc& generate = *roles_.generate;
    std::int64_t concurrency = std::max(kUsualConcurrency, engine_.max_sequences);
    if (const std::optional<Stream>& stream = generate.stream) {
      const Workload& workload = generate.workload;
      if (stream->concurrency || stream->ahead)
        concurrency = divide_rounding_up(
            stream->concurrency.value_or(std::min<std::int64_t>(
                most_groups_in_flight(generate) * workload.samples_per_prompt, kMostSequences)),
            engine_.dp);
      if (is_colocated_) {
        out_.add_flag("over-sampling-batch-size",
                      std::llround((1 + stream->ahead.value_or(0)) * workload.prompts));
        add_switch_if(stream->at_sync == AtSync::recompute, "partial-rollout");
      } else {
        out_.add_flag("rollout-function-path",
                      "slime.rollout.fully_async_rollout.generate_rollout_fully_async");
      }
    }
    out_.add_flag("sglang-server-concurrency", concurrency);
  }

  const Scenario& scenario_;
  const Roles& roles_;
  Overrides& out_;
  const Execution& trainer_;
  const Execution& engine_;
  const ModelShape& shape_;
  bool is_colocated_;
};

}  // namespace

void check_job(const Scenario& scenario, const Roles& roles) {
  if (roles.train_critic == nullptr) return;
  ModelShape critic = scenario.shape_of(*roles.train_critic);
  critic.head = Head::lm;
  if (!have_one_architecture(critic, scenario.shape_of(*roles.train)))
    throw BadValue(
        "a critic of another shape than the actor's needs a --megatron-config-path, which is not written");
}

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  return PlanWriter(scenario, roles, out).write();
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  return import_job(written.script(), options);
}

}  // namespace sim::slime
