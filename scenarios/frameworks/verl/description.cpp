// What verl's settings can express, from its source at 1dda039.
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/verl/behaviour.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// These hold for a reward model too, which verl serves as it does the generator.
std::string_view engine_rules(const Execution& e) {
  return first_broken({
      {e.cp > 1 || e.vpp > 1, "its engines have no cp or vpp"},
      {e.pp > 1, "its engines have no pp"},
      {e.ep > 1 && e.ep != e.tp, "an engine's ep is 1 or its tp"},
  });
}

std::string_view fsdp_rules(RpcType type, const Execution& e) {
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.ep > 1, "its FSDP backend has no ep"},
      {e.tp > 1, "its FSDP backend has no tp"},
      {e.cp > 1 && e.cp_mode != ContextMode::ulysses, "its FSDP backend needs cp_mode: ulysses"},
      {e.zero < 2, "its FSDP backend always shards the weights"},
      {recomputes_in_part(type, e), "its FSDP backend recomputes every layer or none"},
  });
}

std::string_view why_not(RpcType type, const Execution& e) {
  if (e.sync.mode != SyncMode::push) return "it only pushes weights";
  if (type == RpcType::generate && !is_engine(e.backend)) return "it generates with an inference engine";
  switch (e.backend) {
    case Backend::vllm:
    case Backend::sglang:
    case Backend::trtllm: return engine_rules(e);
    case Backend::fsdp: return fsdp_rules(type, e);
    case Backend::megatron: return megatron_core_rules(e);
  }
  return kNoSuchBackend;
}

/// Generation gets a pool of its own only in verl's off-policy modes.
Tie tie(const Rpc& a, const Rpc& b) {
  if (on_same_side(a, b) || scores_on_an_engine(a) || scores_on_an_engine(b)) return tie_in_two_pools(a, b);
  const Rpc& generate = a.type == RpcType::generate ? a : b;
  return generate.staleness == 0 ? Tie::same_mesh : Tie::same_or_separate_meshes;
}

/// Gradients leave only with the weights, and FSDP always streams in a model that is not trained.
OffloadLevels offload_levels(RpcType type, Backend backend, bool is_trained) {
  if (type == RpcType::train) return {Offload(), Offload{ModelState::optimizer}, kOffloadAll};
  if (backend == Backend::fsdp && !is_trained) return {kOffloadAll};
  return {Offload(), kOffloadAll};
}

}  // namespace

constexpr Framework kDescription{
    .name = "verl",
    .title = "verl",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = offload_levels},
    .rules = {.why_not = why_not,
              .tie = tie,
              .fsdp_context_mode = ContextMode::ulysses,
              .megatron_context_mode = ContextMode::ring},
    .importer = Importer{import_job, ReleaseFlag{"verl-version", parse_known_release}},
    .exporter = Exporter{add_overrides, read_back},
    .log_reader = LogReader{read_steps,
                            "there is no line such as `step:2 - ... - timing_s/gen:57.6`; run verl with "
                            "trainer.logger=[console]"},
};

}  // namespace sim::verl
