// What slime's settings can express, from its source at 624b824 and its release tags.
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/slime/behaviour.h"
#include "scenarios/frameworks/slime/slime.h"

namespace sim::slime {
namespace {

std::string_view generation_rules(const Execution& e) {
  return first_broken({
      {e.backend != Backend::sglang, "it generates only with SGLang"},
      {e.routing == Routing::split, "SGLang's router has no routing: split"},
  });
}

/// See backends/fsdp_utils/.
std::string_view fsdp_rules(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  return first_broken({
      {rpc.before({0, 2}) || !rpc.before({0, 2, 3}), "it has an FSDP backend only from 0.2 to 0.2.2"},
      {e.tp > 1 || e.pp > 1 || e.vpp > 1 || e.ep > 1, "its FSDP backend has no tp, pp or ep"},
      {e.cp > 1 && !rpc.before({0, 2, 2}), "its FSDP backend has no cp in 0.2.2"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring, "its FSDP backend needs cp_mode: ring"},
      {e.zero < 3, "its FSDP backend always shards the weights"},
      {recomputes_in_part(rpc), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
      {e.fsdp_version == 1, "it needs fsdp_version: 2"},
      // It loads its model without naming a dtype, and reduces in fp32.
      {trains_16_bit_weights(rpc), "its FSDP backend needs master_precision: fp32"},
      {rpc.trains() && e.gradient_precision != StatePrecision::fp32,
       "its FSDP backend needs gradient_precision: fp32"},
      {offloads_activations(rpc), "its FSDP backend has no activation_offload"},
  });
}

std::string_view why_not(const RpcToLaunch& rpc) {
  const Execution& e = rpc.execution;
  if (const std::string_view why = engine_and_trainer_rules(rpc); !why.empty()) return why;
  if (rpc.generates()) return generation_rules(e);
  const std::string_view why = first_broken({
      // --log-probs-chunk-size slices only temporaries, and the logits stay whole.
      {e.logits_chunk > 0, "it has no logits_chunk"},
      // See backends/megatron_utils/arguments.py.
      {rpc.trains() && e.zero == 0, "it always shards the optimizer"},
      {rpc.trains() && e.entropy == false && rpc.before({0, 3, 1}),
       "it always computes the entropy in training before 0.3.1"},
  });
  return first_reason({why, e.backend == Backend::fsdp ? fsdp_rules(rpc) : megatron_core_rules(rpc)});
}

/// The reference runs in the actor's buffers. Before 0.3 a critic has devices of its own: see
/// ray/placement_group.py. train_async.py refuses colocation.
Tie tie(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  const bool critic_is_apart = scenario.software.framework < Release{0, 3} &&
                               is_of_a_critic(scenario, a) != is_of_a_critic(scenario, b);
  return critic_is_apart || one_generates_ahead(a, b) ? Tie::separate_meshes
                                                      : tie_in_two_pools(scenario, a, b);
}

/// On shared devices a stream is the over-sampling of rollout/sglang_rollout.py. Apart, it is the worker of
/// rollout/fully_async_rollout.py.
std::string_view why_not_stream(const StreamToLaunch& job) {
  const Stream& stream = job.stream;
  const std::string_view why = first_broken({
      {takes_other_than(Take::ready, stream), "it needs take: ready"},
      {syncs_other_than({AtSync::recompute, AtSync::discard}, stream),
       "it needs at_sync: recompute or discard"},
      {job.is_colocated && !stream.ahead, "on shared devices it needs a limit on ahead"},
      {!job.is_colocated && job.before({0, 2}), "it has no stream on devices of its own before 0.2"},
      {!job.is_colocated && syncs_other_than({AtSync::recompute}, stream),
       "on devices of its own it needs at_sync: recompute"},
  });
  return first_reason({why, whole_batch_stream_rules(stream)});
}

/// A process is paused whole, and a model that is not trained lives on the host.
OffloadLevels offload_levels(const Release& /*release*/, RpcType type, Backend /*backend*/, bool is_trained) {
  if (type == RpcType::infer && !is_trained) return {kOffloadAll};
  return {Offload(), kOffloadAll};
}

/// One set of flags serves every model, and a step's micro-batches are made once for all its passes.
SharedSettings shared_settings(const Scenario& scenario, const Rpc& a, const Rpc& b) {
  if (!both_run_on_trainers(scenario, a, b)) return {};
  return {Shared::backend, Shared::megatron_grid, Shared::micro_batch_unit, Shared::micro_batch_size,
          Shared::cpu_optimizer};
}

/// A critic that shares the actor's devices makes both offload: see slime_validate_args in
/// utils/arguments.py.
std::optional<Offload> forced_offload(const RpcToLaunch& rpc, bool /*is_colocated*/) {
  const bool takes_turns = !rpc.generates() && !rpc.before({0, 3}) && has_critic(rpc.scenario);
  return takes_turns ? std::optional(kOffloadAll) : std::nullopt;
}

std::string_view why_not_job(const Scenario& scenario) {
  const Roles roles(scenario);
  const auto has_other_shape = [&](const Rpc* rpc) {
    if (rpc == nullptr || roles.train == nullptr) return false;
    ModelShape shape = scenario.shape_of(*rpc);
    shape.head = Head::lm;
    return !have_one_architecture(shape, scenario.shape_of(*roles.train));
  };
  return first_broken({
      {roles.reward != nullptr, "it runs no reward model, and only calls one that is served elsewhere"},
      {roles.generate_baseline != nullptr, "it has no ReMax"},
      {roles.train != nullptr && roles.train->workload.epochs > 1, "it trains one epoch on each batch"},
      {roles.generate != nullptr && roles.generate->staleness > 1, "it generates at most one batch ahead"},
      {has_other_shape(roles.ref_log_prob), "its reference has the actor's architecture"},
  });
}

}  // namespace

constexpr Framework kDescription{
    .name = "slime",
    .title = "slime",
    .releases = kReleases,
    .behave = behave,
    .habits = {.generator = Backend::sglang, .offload_levels = offload_levels},
    .rules = {.why_not = why_not,
              .tie = tie,
              .why_not_stream = why_not_stream,
              .shared_settings = shared_settings,
              .forced_offload = forced_offload,
              .why_not_job = why_not_job},
    .importer = Importer{.import_job = import_job, .recognise = recognise},
    .exporter = Exporter{.add_overrides = add_overrides, .check_job = check_job, .read_back = read_back},
    .log_reader =
        LogReader{
            read_steps,
            "no step of slime is here; expected lines such as \"perf 3: {'perf/actor_train_time': ...}\""},
};

}  // namespace sim::slime
