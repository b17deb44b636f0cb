#include "scenarios/software/engines.h"

namespace sim {
namespace {

/// Graphs are captured piecewise in V1, and whole for decoding from pull 25444. Pull 27614 schedules the next
/// step while this one runs.
StepBehaviour vllm_steps(const Release& release) {
  if (release < kVllmV1) return {.largest_graph = 256};
  return {.largest_graph = 512,
          .decoding = release < Release{0, 11} ? Graph::piecewise : Graph::whole,
          .prefill = Graph::piecewise,
          .schedules_ahead = release >= Release{0, 14}};
}

/// See determine_available_memory in vllm/v1/worker/gpu_worker.py, and its V0 forerunner in
/// vllm/worker/worker.py.
EngineBehaviour vllm_behaviour(const Release& release) {
  // Sorting for top-k and top-p holds the logits in 16 and 32 bits, the sorted copy, int64 indices and the
  // sort's scratch. Pull 33538 replaced that with a kernel, which leaves the logits, probabilities and noise.
  constexpr double kSortingSampler = 2 + 4 + 4 + 8 + 20;
  constexpr double kSortFreeSampler = 2 + 4 + 4 + 4;
  // These releases count all that is on the device against the share (pulls 9352, 10511 and 18974).
  const bool counts_the_device =
      release == Release{0, 6, 4} || (release >= Release{0, 8} && release < Release{0, 9, 1});
  return {.sampler_bytes = release < Release{0, 17} ? kSortingSampler : kSortFreeSampler,
          .keeps_expert_workspace = release >= Release{0, 13},
          .context_is_in_the_share = counts_the_device,
          .graphs_are_in_the_share = release >= Release{0, 21},
          .steps = vllm_steps(release)};
}

/// See cuda_graph_max_bs in sglang/srt/server_args.py, which goes by the device's memory.
int largest_sglang_graph(const RunningRpc& rpc) {
  const double gib = rpc.device_memory.real() / (1 << 30);
  const bool is_wide = rpc.execution.tp >= 4;
  if (gib >= 160) return 512;
  if (rpc.software.backends.sglang < Release{0, 5, 3}) {
    if (gib < 25) return is_wide ? 80 : 8;
    return gib < 90 ? 160 : 256;
  }
  if (gib < 35) return is_wide ? 80 : 24;
  if (gib < 60) return is_wide ? 160 : 32;
  return is_wide ? 512 : 256;
}

/// See profile_max_num_token in sglang/srt/model_executor. Pull 2067 turned the overlap scheduler on.
EngineBehaviour sglang_behaviour(const RunningRpc& rpc) {
  return {.share = ShareMeaning::weights_and_cache_of_free,
          .steps = {.largest_graph = largest_sglang_graph(rpc),
                    .schedules_ahead = rpc.software.backends.sglang >= Release{0, 3, 6}}};
}

/// The share is free_gpu_memory_fraction, in tensorrt_llm/_torch/pyexecutor/_util.py. A compiled engine
/// launches from C++, which costs as little as a graph does.
EngineBehaviour trtllm_behaviour(const Release& release) {
  const bool is_compiled = release < kTrtllmOnPyTorch;
  return {.share = ShareMeaning::cache_of_free,
          .steps = {.prefill = is_compiled ? Graph::whole : Graph::none, .schedules_ahead = !is_compiled}};
}

}  // namespace

EngineBehaviour engine_behaviour(const RunningRpc& rpc) {
  const BackendReleases& releases = rpc.software.backends;
  switch (rpc.execution.backend) {
    case Backend::vllm: return vllm_behaviour(releases.vllm);
    case Backend::sglang: return sglang_behaviour(rpc);
    case Backend::trtllm: return trtllm_behaviour(releases.trtllm);
    case Backend::megatron:
    case Backend::fsdp: break;
  }
  return {};
}

}  // namespace sim
