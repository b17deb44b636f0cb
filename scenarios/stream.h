// How a generate RPC runs beside training. docs/streams.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sim {

/// Which groups the trainer gets.
enum class Take : std::uint8_t { ready, in_order };
constexpr auto names_of(Take /*tag*/) { return std::to_array<std::string_view>({"ready", "in_order"}); }

/// What becomes of running requests at a sync.
enum class AtSync : std::uint8_t { drain, keep, recompute, discard };
constexpr auto names_of(AtSync /*tag*/) {
  return std::to_array<std::string_view>({"drain", "keep", "recompute", "discard"});
}

/// A limit that is absent is unlimited.
struct Stream {
  std::optional<double> ahead = 0;
  std::optional<int> concurrency;
  Take take = Take::ready;
  int fetches = 1;
  AtSync at_sync = AtSync::recompute;
  std::optional<int> max_age;

  bool operator==(const Stream&) const = default;
};

}  // namespace sim
