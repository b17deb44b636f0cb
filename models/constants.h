// The efficiencies and overheads that estimates rest on. Their meanings and ranges are in
// data/constants.csv, their values and origins in data/constant_values.csv.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "models/execution.h"
#include "topology/device.h"

namespace sim {

enum class Framework : std::uint8_t { none, verl, nemo_rl, areal, realhf };
constexpr auto names_of(Framework /*tag*/) {
  return std::to_array<std::string_view>({"none", "verl", "nemo-rl", "areal", "realhf"});
}

/// The values for one device, backend and framework. Times are in seconds and sizes in bytes.
struct Constants {
  // Of a device family.
  double matmul_efficiency = 0;
  double fp8_efficiency = 0;
  double attention_efficiency = 0;
  double flash2_ceiling = 0;
  double memory_efficiency = 0;
  double matmul_tail = 0;
  double ridge_penalty = 0;
  double attention_ramp = 0;
  double scale_up_efficiency = 0;
  double scale_up_latency = 0;
  double network_efficiency = 0;
  double network_latency = 0;
  double all_reduce_passes = 0;
  double host_slowdown = 0;
  double host_optimizer_time = 0;

  // Of any backend.
  double attention_speed = 0;
  double elementwise_passes = 0;
  double kernel_latency = 0;
  double launch_overhead = 0;
  double collective_launch_overhead = 0;
  double expert_speed = 0;
  double expert_imbalance = 0;
  double runtime_memory = 0;

  // Of a trainer.
  double backward_slowdown = 0;
  double overlap_efficiency = 0;
  double gradient_overlap = 0;
  double allocator_share = 0;
  double allocator_floor = 0;

  // Of a backend that generates.
  double cache_read_efficiency = 0;
  double step_overhead = 0;
  double sequence_overhead = 0;
  double context_overhead = 0;
  double reserves_whole_response = 0;

  // Of a framework.
  double call_overhead = 0;
  double generate_overhead = 0;
  double batch_token_overhead = 0;
  double micro_batch_overhead = 0;
  double launch_slowdown = 0;
  double sampling_overhead = 0;
  double tensor_overlap = 0;
  double dispatches_by_domain = 0;
  double unfused_layers = 0;
  double fsdp_uses_flash2 = 0;
  double megatron_uses_flash2 = 0;
  double logits_copies = 0;
  double offload_efficiency = 0;
  double sync_gathers_whole_tensors = 0;
  double sync_overhead = 0;
  double sync_tensor_overhead = 0;
  double sync_bucket = 0;

  bool uses_flash2(Backend backend) const {
    return !is_engine(backend) && (backend == Backend::fsdp ? fsdp_uses_flash2 : megatron_uses_flash2) > 0;
  }
  Seconds launching(double kernels) const {
    return Seconds(kernels * launch_overhead * launch_slowdown * host_slowdown);
  }
  Seconds launching_collectives(double count) const {
    return Seconds(count * collective_launch_overhead * launch_slowdown * host_slowdown);
  }
};

struct ConstantDefinition {
  std::string name;
  std::string scope;  ///< device, backend, trainer or framework.
  std::string unit;   ///< time, size or number.
  double low = 0;
  double high = 0;
  std::string meaning;
  double Constants::*member = nullptr;

  /// Throws BadValue if `text` lacks the unit or lies outside the physical range.
  double parse(std::string_view text) const;
  std::string format(double value) const;
};

const std::vector<ConstantDefinition>& constant_definitions();
/// Throws BadValue.
const ConstantDefinition& find_constant(std::string_view name);

/// Who may have a value for a constant of `scope`: "device" and each family, say.
std::vector<std::string> owners_of(std::string_view scope);
/// The owners whose values apply, the most specific first.
std::vector<std::string> owners_in_use(const Device& device, Backend backend, Framework framework);

/// Values by owner, then by constant.
using ConstantValues = std::map<std::string, std::map<std::string, double>>;

/// Reads a table with the columns owner, name and value. Throws BadValue.
ConstantValues read_constant_values(std::string_view csv);
const ConstantValues& built_in_constant_values();

/// Any value in `overrides` wins over the built-in ones.
Constants resolve_constants(const Device& device, Backend backend, Framework framework,
                            const ConstantValues& overrides = {});

}  // namespace sim
