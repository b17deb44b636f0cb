// How and where one RPC runs: an entry of a scenario's `placement`, described in docs/scenario.md.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/architecture/shape.h"
#include "sim/base/quantity.h"
#include "topology/mesh.h"

namespace sim {

enum class RpcType : std::uint8_t { generate, infer, train, host };
constexpr auto names_of(RpcType /*tag*/) {
  return std::to_array<std::string_view>({"generate", "infer", "train", "host"});
}

enum class Backend : std::uint8_t { megatron, fsdp, vllm, sglang, trtllm };
constexpr auto names_of(Backend /*tag*/) {
  return std::to_array<std::string_view>({"megatron", "fsdp", "vllm", "sglang", "trtllm"});
}
/// An inference engine, as opposed to a trainer.
constexpr bool is_engine(Backend backend) {
  switch (backend) {
    case Backend::megatron:
    case Backend::fsdp: return false;
    case Backend::vllm:
    case Backend::sglang:
    case Backend::trtllm: break;
  }
  return true;
}

/// The 4-bit formats are only for an engine's weights.
enum class Precision : std::uint8_t { bf16, fp16, fp8, mxfp4, nvfp4, int4 };
constexpr auto names_of(Precision /*tag*/) {
  return std::to_array<std::string_view>({"bf16", "fp16", "fp8", "mxfp4", "nvfp4", "int4"});
}
constexpr Quantization quantization_of(Precision precision) {
  switch (precision) {
    case Precision::fp8: return Quantization::fp8;
    case Precision::mxfp4: return Quantization::mxfp4;
    case Precision::nvfp4: return Quantization::nvfp4;
    case Precision::int4: return Quantization::int4;
    case Precision::bf16:
    case Precision::fp16: break;
  }
  return Quantization::none;
}
/// Gives the bytes of an element of the cache.
constexpr double bytes_of(Precision precision) { return precision == Precision::fp8 ? 1 : 2; }

/// How a trainer stores gradients, or its master weights.
enum class StatePrecision : std::uint8_t { fp32, bf16 };
constexpr auto names_of(StatePrecision /*tag*/) { return std::to_array<std::string_view>({"fp32", "bf16"}); }
constexpr double bytes_of(StatePrecision precision) { return precision == StatePrecision::fp32 ? 4 : 2; }

enum class ContextMode : std::uint8_t { ring, ulysses };
constexpr auto names_of(ContextMode /*tag*/) { return std::to_array<std::string_view>({"ring", "ulysses"}); }

/// How requests reach an engine's replicas.
enum class Routing : std::uint8_t { split, round_robin, least_loaded };
constexpr auto names_of(Routing /*tag*/) {
  return std::to_array<std::string_view>({"split", "round_robin", "least_loaded"});
}

enum class SyncMode : std::uint8_t { push, round_trip };
constexpr auto names_of(SyncMode /*tag*/) { return std::to_array<std::string_view>({"push", "round_trip"}); }

/// A set of the first few enumerators of `Enum`.
template <class Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) insert(member);
  }

  constexpr void insert(Enum member) { bits_ |= 1U << static_cast<unsigned>(member); }
  constexpr bool contains(Enum member) const { return ((bits_ >> static_cast<unsigned>(member)) & 1U) != 0; }
  constexpr unsigned bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr EnumSet without(EnumSet other) const {
    other.bits_ = bits_ & ~other.bits_;
    return other;
  }
  constexpr EnumSet& operator&=(EnumSet other) {
    bits_ &= other.bits_;
    return *this;
  }
  constexpr EnumSet& operator|=(EnumSet other) {
    bits_ |= other.bits_;
    return *this;
  }
  constexpr bool operator==(const EnumSet&) const = default;

 private:
  unsigned bits_ = 0;
};

/// The parts of a copy that can leave the devices.
enum class ModelState : std::uint8_t { weights, gradients, optimizer };
constexpr auto names_of(ModelState /*tag*/) {
  return std::to_array<std::string_view>({"weights", "gradients", "optimizer"});
}
using Offload = EnumSet<ModelState>;
inline constexpr Offload kOffloadAll{ModelState::weights, ModelState::gradients, ModelState::optimizer};

/// The parts of a layer that can be recomputed on their own.
enum class LayerPart : std::uint8_t { attention, norm, mlp, moe, moe_act };
constexpr auto names_of(LayerPart /*tag*/) {
  return std::to_array<std::string_view>({"attention", "norm", "mlp", "moe", "moe_act"});
}

struct Recompute {
  static constexpr int kEveryLayer = 1 << 30;

  int whole_layers = 0;  ///< The first so many layers of each (virtual) stage keep only their input.
  EnumSet<LayerPart> parts;

  bool operator==(const Recompute&) const = default;
};

/// How layers are dealt to the pp x vpp virtual stages.
struct StageSplit {
  bool automatic = false;
  std::vector<int> listed;  ///< Empty for an even or automatic split.

  bool operator==(const StageSplit&) const = default;
};

struct SyncSetting {
  SyncMode mode = SyncMode::push;
  std::optional<Duration> time;

  bool operator==(const SyncSetting&) const = default;
};

/// A measured profile. Sizes are per device.
struct GivenCost {
  Duration time{};
  Bytes static_memory;
  Bytes active_memory;
  Duration
      token_time{};  ///< If positive, it replaces `time`: every running request gains a token in this time.

  bool operator==(const GivenCost&) const = default;
};

struct Execution {
  Mesh mesh;
  Backend backend = Backend::megatron;
  int tp = 1;
  int pp = 1;
  int cp = 1;
  int dp = 1;
  int vpp = 1;
  int ep = 1;
  int etp = 1;
  StageSplit stage_layers;
  Precision precision = Precision::bf16;
  Offload offload;
  SyncSetting sync;
  std::optional<GivenCost> cost;

  // Infer and train.
  int micro_batch = 1;
  int micro_tokens = 0;  ///< If positive, it replaces micro_batch.
  bool padded = false;
  int zero = 1;
  int shard_size = 0;  ///< 0 shards over all of dp x cp.
  bool sequence_parallel = true;
  bool flash_attention = true;
  bool overlap = true;
  ContextMode cp_mode = ContextMode::ring;
  Recompute recompute;
  StatePrecision gradient_precision = StatePrecision::fp32;
  bool fused_loss = false;
  int logits_chunk = 0;
  int mlp_chunk = 0;
  bool cpu_optimizer = false;
  StatePrecision master_precision = StatePrecision::fp32;
  bool activation_offload = false;
  // Where these are absent the framework decides, so the estimators read them from the Behaviour.
  std::optional<int> fsdp_version;
  std::optional<bool> entropy;
  std::optional<bool> expandable_segments;
  std::optional<bool> dp_overlap;
  std::optional<bool> deferred_reduction;

  // Generate.
  double memory_fraction = 0.9;
  int max_sequences = 256;
  int max_batched_tokens = 8192;
  int max_model_len = 0;  ///< 0 is the workload's longest sequence.
  Precision kv_precision = Precision::bf16;
  bool cuda_graph = true;
  int largest_graph = 0;  ///< If positive, only steps of up to so many tokens replay a CUDA graph.
  bool prefix_cache = true;
  bool attention_dp = false;
  int attention_tp = 1;
  std::optional<Routing> routing;
  std::optional<bool> async_scheduling;
  std::optional<bool> merged_adapters;
  int draft_tokens = 0;
  double draft_acceptance = 0;

  int devices_per_stage() const { return mesh.size() / pp; }
  Mesh stage_mesh(int stage) const { return mesh.slice(stage * devices_per_stage(), devices_per_stage()); }
  /// The devices of a stage that ZeRO shards a dense tensor over.
  int shard_ranks() const { return shard_size > 0 ? shard_size : dp * cp; }
  /// The groups of a replica's tp ranks that each have their own requests.
  int schedulers() const { return attention_dp ? std::max(1, tp / attention_tp) : 1; }

  bool operator==(const Execution&) const = default;
};

/// The layers of each virtual stage, in model order: virtual stage k runs on pipeline stage k % pp.
/// Empty if the split does not cover the model's layers.
std::vector<int> layers_per_virtual_stage(const Execution& execution, int layers);

/// "megatron dp2 tp4 pp2".
std::string layout_text(const Execution& execution);

/// An engine serves a checkpoint as it was published, unless training replaces its weights. The execution's
/// `precision` applies to all that this leaves in 16 bits.
WeightFormats weight_formats(const ModelShape& shape, const Execution& execution, bool is_trained);

/// Whether two RPCs of `shape` can use the same weights.
bool share_a_copy(const Execution& a, const Execution& b, const ModelShape& shape);

}  // namespace sim
