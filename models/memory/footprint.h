#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "sim/base/quantity.h"

namespace sim {

/// The first three are the ModelStates, in the same order.
enum class MemoryKind : std::uint8_t {
  weights,
  gradients,
  optimizer,
  activations,
  logits,
  kv_cache,
  buffers,
  allocator,
  runtime,
  given_static,
  given_active,
};
constexpr auto names_of(MemoryKind /*tag*/) {
  return std::to_array<std::string_view>({"weights", "gradients", "optimizer", "activations", "logits",
                                          "kv_cache", "buffers", "allocator", "runtime", "given_static",
                                          "given_active"});
}
inline constexpr std::size_t kMemoryKinds = names_of(MemoryKind{}).size();
inline constexpr auto kAllMemoryKinds = [] {
  std::array<MemoryKind, kMemoryKinds> kinds{};
  for (std::size_t i = 0; i < kMemoryKinds; ++i) kinds[i] = static_cast<MemoryKind>(i);
  return kinds;
}();

/// Bytes on one device, by kind.
class Footprint {
 public:
  Bytes operator[](MemoryKind kind) const { return bytes_[static_cast<std::size_t>(kind)]; }
  Bytes& operator[](MemoryKind kind) { return bytes_[static_cast<std::size_t>(kind)]; }
  void add(MemoryKind kind, double bytes) { (*this)[kind] = Bytes::nearest((*this)[kind].real() + bytes); }
  Bytes total() const { return std::accumulate(bytes_.begin(), bytes_.end(), Bytes()); }

  Footprint& operator+=(const Footprint& other) {
    for (std::size_t i = 0; i < kMemoryKinds; ++i) bytes_[i] += other.bytes_[i];
    return *this;
  }
  bool operator==(const Footprint&) const = default;

 private:
  std::array<Bytes, kMemoryKinds> bytes_{};
};

}  // namespace sim
