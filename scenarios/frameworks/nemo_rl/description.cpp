// What NeMo RL's settings can express, from its source at 7ea279a.
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/nemo_rl/behaviour.h"

namespace sim::nemo_rl {
namespace {

/// NeMo RL can also generate with either of its trainers.
std::string_view generation_rules(const Execution& e) {
  switch (e.backend) {
    case Backend::vllm:
    case Backend::sglang:
    case Backend::fsdp:
    case Backend::megatron:
      return first_broken({
          {e.cp > 1 || e.vpp > 1, "its engines have no cp or vpp"},
          {is_engine(e.backend) && e.ep > 1 && e.ep != e.tp, "an engine's ep is 1 or its tp"},
      });
    case Backend::trtllm: return "it has no TensorRT-LLM backend";
  }
  return kNoSuchBackend;
}

std::string_view fsdp_rules(RpcType type, const Execution& e) {
  return first_broken({
      {e.pp > 1 || e.vpp > 1, "its FSDP backend has no pp"},
      {e.cp > 1 && e.cp_mode != ContextMode::ring, "its FSDP backend needs cp_mode: ring"},
      {e.zero < 3, "its FSDP backend always shards the weights"},
      {recomputes_in_part(type, e), "its FSDP backend recomputes every layer or none"},
      {e.mlp_chunk > 0, "it has no mlp_chunk"},
  });
}

std::string_view why_not(RpcType type, const Execution& e) {
  if (e.sync.mode != SyncMode::push) return "it only pushes weights";
  if (type == RpcType::generate) return generation_rules(e);
  if (is_engine(e.backend)) return "it infers with the trainer's backend";
  if (e.backend == Backend::fsdp) return fsdp_rules(type, e);
  if (e.backend == Backend::megatron) return megatron_core_rules(e);
  return kNoSuchBackend;
}

}  // namespace

constexpr Framework kDescription{
    .name = "nemo-rl",
    .title = "NeMo RL",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = usual_offload_levels},
    .rules = {.why_not = why_not,
              .tie = tie_in_two_pools,
              .fsdp_context_mode = ContextMode::ring,
              .megatron_context_mode = ContextMode::ring},
};

}  // namespace sim::nemo_rl
