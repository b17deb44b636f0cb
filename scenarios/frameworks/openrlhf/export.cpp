// A plan as the flags of cli/train_ppo_ray.py, spelt as its release spells them.
#include "scenarios/frameworks/common/export.h"

#include "scenarios/frameworks/common/pools.h"
#include "scenarios/frameworks/openrlhf/flags.h"
#include "scenarios/frameworks/openrlhf/openrlhf.h"

namespace sim::openrlhf {
namespace {

/// It refers to its arguments.
class PlanWriter {
 public:
  PlanWriter(const Scenario& scenario, const Roles& roles, Overrides& out)
      : scenario_(scenario), roles_(roles), out_(out), actor_(*roles.train->placement) {
    for (const Rpc* rpc : roles.all()) {
      if (rpc != nullptr && rpc->type != RpcType::generate) passes_.push_back(rpc);
    }
  }

  void write() {
    add_models();
    add_colocation();
    add_batch();
    add_engines();
    add_strategy();
    add_micro_batches();
    add_stream();
  }

 private:
  /// A flag that the release lacks is left out, and the import that follows shows what that changes.
  template <class Value>
  void add(std::string_view flag, const Value& value) {
    if (has_flag(flag, release())) out_.add_flag(spelt(flag, release()), value);
  }
  void turn_on(std::string_view flag, bool is_on) {
    if (is_on && has_flag(flag, release())) out_.add_switch(spelt(flag, release()));
  }
  const Release& release() const { return scenario_.software.framework; }
  bool is_async() const {
    const Rpc& generate = *roles_.generate;
    return generate.staleness > 0 || (generate.stream && generate.stream->ahead != 0);
  }
  template <class Predicate>
  bool any_trainer(Predicate holds) const {
    return std::ranges::any_of(
        passes_, [&](const Rpc* rpc) { return rpc->type == RpcType::train && holds(*rpc->placement); });
  }

  void add_models() {
    for (const auto& [role, rpc] : {std::pair<std::string, const Rpc*>("actor", roles_.train),
                                    {"ref", roles_.ref_log_prob},
                                    {"critic", roles_.train_critic},
                                    {"reward", roles_.reward}}) {
      if (rpc == nullptr) continue;
      const PoolSize pool = pool_size_of(scenario_, *rpc);
      if (role != "ref") add(role + ".model_name_or_path", out_.plain_path_of(*rpc));
      add(role + ".num_nodes", pool.nodes);
      add(role + ".num_gpus_per_node", pool.devices_per_node);
      const Execution& e = *rpc->placement;
      if (rpc->type != RpcType::train)
        turn_on(role + ".offload",
                e.zero == 3 && (e.cpu_optimizer || e.offload.contains(ModelState::weights)));
    }
    if (roles_.reward == nullptr) {
      add("reward.remote_url", "reward_func.py");
      out_.remarks.emplace_back("Without a remote reward, OpenRLHF builds a reward model; name your own.");
    }
    const bool has_groups = roles_.generate->workload.samples_per_prompt > 1 && release() >= Release{0, 6};
    add("algo.advantage.estimator",
        roles_.train_critic != nullptr ? "gae" : (has_groups ? "group_norm" : "reinforce"));
    add("algo.kl.init_coef", roles_.ref_log_prob != nullptr ? 0.01 : 0);
    const ModelShape& shape = scenario_.shape_of(*roles_.train);
    if (shape.lora_rank > 0) add("ds.lora.rank", shape.lora_rank);
    if (roles_.train_critic != nullptr &&
        scenario_.shape_of(*roles_.train_critic).lora_rank != shape.lora_rank)
      out_.warnings.emplace_back("openrlhf gives the critic the actor's lora_rank, which the plan's has not");
    if (roles_.ref_log_prob != nullptr && roles_.ref_log_prob->model == roles_.train->model)
      out_.warnings.emplace_back(
          "openrlhf loads a second model for the reference, whose memory the plan does not count");
    turn_on("actor.freeze_visual_encoder", shape.vision && shape.vision->frozen);
    out_.freezes_vision = has_flag("actor.freeze_visual_encoder", release());
  }

  /// A critic or a reward model joins the actor only together with every other model.
  void add_colocation() {
    const auto is_with = [](const Rpc* one, const Rpc* other) {
      return one != nullptr && other != nullptr && one->placement->mesh == other->placement->mesh;
    };
    const bool is_all = is_colocated(scenario_) || is_with(roles_.train_critic, roles_.train) ||
                        is_with(roles_.reward, roles_.train);
    turn_on("train.colocate_all", is_all);
    turn_on("train.colocate_actor_ref", !is_all && is_with(roles_.ref_log_prob, roles_.train));
    turn_on("train.colocate_critic_reward", !is_all && is_with(roles_.train_critic, roles_.reward));
    const auto is_with_the_actor = [&](const Rpc* rpc) { return is_with(rpc, roles_.train); };
    if (is_all ? !std::ranges::all_of(passes_, is_with_the_actor) || (!is_colocated(scenario_) && !is_async())
               : is_with(roles_.ref_log_prob, roles_.train_critic) ||
                     is_with(roles_.ref_log_prob, roles_.reward))
      throw BadValue(
          "it colocates the actor with the reference, the critic with the reward model, or all four");
  }

  void add_batch() {
    const Workload workload = roles_.generate->workload.flattened();
    const int prompt = std::max(1, workload.prompt_length.value().max);
    const int response = workload.response_length.value().max;
    add("rollout.batch_size", workload.prompts);
    add("rollout.n_samples_per_prompt", workload.samples_per_prompt);
    add("train.batch_size", workload.sequences() / roles_.train->workload.minibatches);
    add("train.max_epochs", roles_.train->workload.epochs);
    add("prompt_max_len", prompt);
    add("generate_max_len", response);
    add("rollout.max_new_tokens", response);
    // Where the prompt has no cap of its own, a longer context would raise it.
    const int context = has_flag("prompt_max_len", release()) ? roles_.generate->placement->max_model_len : 0;
    add("data.max_len", std::max(context, prompt + response));
    turn_on("algo.dynamic_filtering_enable", workload.filtered > 0 || workload.rounds > 1);
    if (workload.rounds > 1)
      out_.warnings.emplace_back(
          "openrlhf replaces each group that it rejects; plan with filtered for rounds");
    if (roles_.generate->workload.turns.max > 1)
      out_.warnings.push_back(
          fmt::format("openrlhf has no flag for turns or tools; the agent of --{} must make them",
                      spelt("train.agent_func_path", release())));
  }

  void add_engines() {
    const Execution& e = *roles_.generate->placement;
    add("vllm.num_engines", e.dp);
    add("vllm.tensor_parallel_size", e.tp);
    add("vllm.gpu_memory_utilization", e.memory_fraction);
    turn_on("vllm.enforce_eager", !e.cuda_graph);
    turn_on("vllm.enable_prefix_caching", e.prefix_cache);
    turn_on("vllm.enable_sleep", is_colocated(scenario_) && e.offload.contains(ModelState::weights));
  }

  /// Every model has these in common. Where the plan's differ, the one that needs least memory is written.
  void add_strategy() {
    add("ds.zero_stage", actor_.zero);
    if (actor_.tp > 1) add("ds.tensor_parallel_size", actor_.tp);
    if (actor_.cp > 1) add("ds.ring_attn_size", actor_.cp);
    add("ds.param_dtype", actor_.precision == Precision::fp16 ? "fp16" : "bf16");
    turn_on("bf16", true);
    add("ds.attn_implementation", actor_.flash_attention ? "flash_attention_2" : "eager");
    turn_on("flash_attn", actor_.flash_attention);
    turn_on("ds.packing_samples", !actor_.padded);
    turn_on("ds.overlap_comm", actor_.overlap && actor_.zero < 3);
    if (actor_.gradient_precision == StatePrecision::fp32 && actor_.zero > 0)
      add("ds.grad_accum_dtype", "fp32");
    turn_on("actor.gradient_checkpointing_enable",
            any_trainer([](const Execution& e) { return e.recompute != Recompute(); }));
    turn_on("ds.adam_offload", any_trainer([](const Execution& e) { return e.cpu_optimizer; }));
    turn_on("ds.enable_sleep", any_trainer([](const Execution& e) { return !e.offload.empty(); }));
    const PassBehaviour behaviour = pass_behaviour_of(scenario_, *roles_.train);
    if (behaviour.computes_entropy) add("actor.entropy_coef", release() < Release{0, 8, 3} ? 0.001 : 0);
    if (behaviour.expandable_segments) out_.environment.emplace_back(kExpandableSegments);
  }

  void add_micro_batches() {
    const bool has_a_budget = actor_.micro_tokens > 0 && has_flag("train.dynamic_batch_enable", release());
    turn_on("train.dynamic_batch_enable", has_a_budget);
    for (const RpcType type : {RpcType::train, RpcType::infer}) {
      std::optional<std::int64_t> least;
      for (const Rpc* rpc : passes_) {
        const Execution& e = *rpc->placement;
        const std::int64_t longest = rpc->workload.longest_sequence();
        const std::int64_t tokens = e.micro_tokens > 0 ? e.micro_tokens : e.micro_batch * longest;
        const std::int64_t size = has_a_budget ? divide_rounding_up(tokens, actor_.cp * actor_.tp)
                                               : std::max<std::int64_t>(1, tokens / longest);
        if (rpc->type == type) least = std::min(least.value_or(size), size);
      }
      if (least)
        add(fmt::format("{}.{}", type == RpcType::train ? "train" : "rollout",
                        has_a_budget ? "max_tokens_per_gpu" : "micro_batch_size"),
            *least);
    }
  }

  void add_stream() {
    if (!is_async()) return;
    const std::optional<Stream>& stream = roles_.generate->stream;
    turn_on("train.async_enable", true);
    add("train.async_queue_size",
        stream ? static_cast<int>(std::ceil(stream->ahead.value_or(1))) : roles_.generate->staleness);
    turn_on("train.partial_rollout_enable", stream && stream->at_sync == AtSync::keep);
    if (!stream)
      out_.warnings.push_back(
          fmt::format("openrlhf runs staleness as a stream; plan with stream: {{ahead: {}, at_sync: drain}}",
                      roles_.generate->staleness));
  }

  const Scenario& scenario_;
  const Roles& roles_;
  Overrides& out_;
  const Execution& actor_;
  std::vector<const Rpc*> passes_;  ///< The RPCs that infer or train.
};

}  // namespace

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  PlanWriter(scenario, roles, out).write();
  return "python3 -m openrlhf.cli.train_ppo_ray";
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  return import_job(written.script(), options);
}

}  // namespace sim::openrlhf
