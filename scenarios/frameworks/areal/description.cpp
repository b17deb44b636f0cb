// What AReaL's settings can express, from its source at cbff54d.
#include "scenarios/frameworks/areal/areal.h"
#include "scenarios/frameworks/areal/behaviour.h"
#include "scenarios/frameworks/common/rules.h"

namespace sim::areal {
namespace {

std::string_view generation_rules(const Execution& e) {
  switch (e.backend) {
    case Backend::vllm:
    case Backend::sglang:
      return first_broken({
          {e.cp > 1 || e.vpp > 1, "its engines have no cp or vpp"},
          {e.ep > 1 && e.ep != e.tp, "an engine's ep is 1 or its tp"},
      });
    case Backend::trtllm: return "it has no TensorRT-LLM backend";
    case Backend::fsdp:
    case Backend::megatron: return "it generates with an inference engine";
  }
  return kNoSuchBackend;
}

std::string_view fsdp_rules(RpcType type, const Execution& e) {
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.ep > 1, "its FSDP backend has no ep"},
      {e.cp > 1 && e.cp_mode != ContextMode::ulysses, "its FSDP backend needs cp_mode: ulysses"},
      {e.zero < 3, "its FSDP backend always shards the weights"},
      {recomputes_in_part(type, e), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
  });
}

std::string_view why_not(RpcType type, const Execution& e) {
  if (e.sync.mode != SyncMode::push) return "it only pushes weights";
  if (type == RpcType::generate) return generation_rules(e);
  if (is_engine(e.backend)) return "it infers with the trainer's backend";
  if (e.logits_chunk > 0) return "it has no logits_chunk";
  if (e.backend == Backend::fsdp) return fsdp_rules(type, e);
  if (e.backend == Backend::megatron) return megatron_core_rules(e);
  return kNoSuchBackend;
}

/// Each of AReaL's engines either has devices of its own or joins another engine on all of its devices.
Tie tie(const Rpc& a, const Rpc& b) {
  return on_same_side(a, b) && a.model == b.model ? Tie::same_copy : Tie::same_or_separate_meshes;
}

}  // namespace

constexpr Framework kDescription{
    .name = "areal",
    .title = "AReaL",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = usual_offload_levels},
    .rules = {.why_not = why_not,
              .tie = tie,
              .fsdp_context_mode = ContextMode::ulysses,
              .megatron_context_mode = ContextMode::ring},
    .importer = Importer{import_job},
    .exporter = Exporter{add_overrides, read_back},
};

}  // namespace sim::areal
