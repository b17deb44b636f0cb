// The efficiencies and overheads that estimates rest on. constants.def declares them, and
// data/constant_values.csv has their values and origins.
#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "models/execution.h"
#include "topology/device.h"

namespace sim {

/// The values for one device, backend and framework. Times are in seconds and sizes in bytes.
struct Constants {
#define SIM_CONSTANT(name, ...) double name = 0;
#define SIM_SWITCH(name, ...) bool name = false;
#include "models/constants.def"
#undef SIM_CONSTANT
#undef SIM_SWITCH

  bool uses_flash2(Backend backend) const {
    return !is_engine(backend) && (backend == Backend::fsdp ? fsdp_uses_flash2 : megatron_uses_flash2);
  }
  Seconds launching(double kernels) const {
    return Seconds(kernels * launch_overhead * launch_slowdown * host_slowdown);
  }
  Seconds launching_collectives(double count) const {
    return Seconds(count * collective_launch_overhead * launch_slowdown * host_slowdown);
  }
};

/// The kind of thing that a constant is a property of.
enum class ConstantScope : std::uint8_t { device, backend, trainer, framework };
constexpr auto names_of(ConstantScope /*tag*/) {
  return std::to_array<std::string_view>({"device", "backend", "trainer", "framework"});
}

/// A form of a backend that differs enough from the usual one to have built-in values of its own.
enum class Edition : std::uint8_t { vllm_v0, trtllm_v0, fsdp_eager };
constexpr auto names_of(Edition /*tag*/) {
  return std::to_array<std::string_view>({"vllm-v0", "trtllm-v0", "fsdp-eager"});
}

enum class ConstantUnit : std::uint8_t { number, time, size };

struct ConstantDefinition {
  std::string name;
  ConstantScope scope = ConstantScope::device;
  ConstantUnit unit = ConstantUnit::number;
  double low = 0;
  double high = 0;
  std::string meaning;
  /// Files spell a switch as a number: 0 is off, and anything up to 1 is on.
  std::variant<double Constants::*, bool Constants::*> member;

  double value_in(const Constants& constants) const;
  void set_in(Constants& constants, double value) const;
  /// Throws BadValue if `text` lacks the unit or lies outside the physical range.
  double parse(std::string_view text) const;
  std::string format(double value) const;
};

const std::vector<ConstantDefinition>& constant_definitions();
/// Throws BadValue.
const ConstantDefinition& find_constant(std::string_view name);

/// Lists who may have a value for a constant of `scope`: "device" and each family, say. The models know
/// `frameworks` only by these names.
std::vector<std::string> owners_of(ConstantScope scope, std::span<const std::string> frameworks);
/// Lists the owners whose values apply, the most specific first.
std::vector<std::string> owners_in_use(const Device& device, Backend backend, std::string_view framework,
                                       std::optional<Edition> edition);

/// Values by owner, then by constant.
using ConstantValues = std::map<std::string, std::map<std::string, double>>;

/// Reads a table with the columns owner, name and value. Throws BadValue.
ConstantValues read_constant_values(std::string_view csv);
/// Throws BadValue if a value's owner cannot have it.
void check_owners(const ConstantValues& values, std::span<const std::string> frameworks);
const ConstantValues& built_in_constant_values();

/// Any value in `overrides` wins over the built-in ones.
Constants resolve_constants(const Device& device, Backend backend, std::string_view framework,
                            const ConstantValues& overrides = {},
                            std::optional<Edition> edition = std::nullopt);

}  // namespace sim
