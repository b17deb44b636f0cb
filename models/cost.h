// What one instance of an RPC costs, whether given or estimated.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/memory/footprint.h"

namespace sim {

enum class TimePart : std::uint8_t {
  compute,
  optimizer,
  tp,
  cp,
  ep,
  pp,
  dp,
  bubble,
  tail,
  loading,
  overhead,
  given
};
constexpr auto names_of(TimePart /*tag*/) {
  return std::to_array<std::string_view>({"compute", "optimizer", "tp", "cp", "ep", "pp", "dp", "bubble",
                                          "tail", "loading", "overhead", "given"});
}
inline constexpr std::size_t kTimeParts = names_of(TimePart{}).size();

/// Where an instance's time goes. The parts named after mesh axes are communication that is not hidden.
class TimeBreakdown {
 public:
  Seconds operator[](TimePart part) const { return parts_[static_cast<std::size_t>(part)]; }
  Seconds& operator[](TimePart part) { return parts_[static_cast<std::size_t>(part)]; }
  Seconds total() const { return std::accumulate(parts_.begin(), parts_.end(), Seconds()); }

  void add(const TimeBreakdown& other, double times = 1) {
    for (std::size_t i = 0; i < kTimeParts; ++i) parts_[i] += times * other.parts_[i];
  }

 private:
  std::array<Seconds, kTimeParts> parts_{};
};

/// What the host's RAM holds for one device.
struct HostMemory {
  Bytes always;  ///< This is state that lives there, and backups.
  // Each of these is there if that state is offloaded.
  Bytes weights;
  Bytes gradients;
  Bytes optimizer;
  Bytes loading;  ///< This is there only at start-up, before any of the rest.
};

/// These figures are for each device of one pipeline stage.
struct StageMemory {
  Footprint held;    ///< This is the copy's static memory.
  Footprint active;  ///< The instance adds this at its peak.
  Bytes cached;      ///< PyTorch reserves so much more, but would give it back before it failed.
  HostMemory host;
};

struct GenerationFacts {
  Seconds saturated{};  ///< Until the slowest replica has less than half of its largest batch left.
  Seconds tail{};
  std::int64_t preemptions = 0;
  Seconds at_tools{};          ///< The mean episode spends this long in tool calls, and waiting for a tool.
  double cache_sequences = 0;  ///< Of mean length, that one replica's cache holds.
  // These are shares of the context that later turns bring along.
  double reused_share = 0;   ///< It was still cached.
  double evicted_share = 0;  ///< It had been evicted, and was prefilled again.
};

/// How fast a pool of engines yields a batch of episodes. models/rollout/pace.h has the formulas.
struct Pace {
  Seconds sustained{};  ///< A batch takes this long while as many episodes run as may.
  Seconds work{};       ///< This is the part of that which no number of running episodes can share.
  Seconds latency{};    ///< The episode that the trainer waits for takes this long, less the work.

  /// No stream with so many batches `ahead` generates for less of a step. It also stands for a batch job, at
  /// 0.
  Seconds least(double ahead) const { return std::max(sustained, work + latency / (1 + ahead)); }
};

struct RpcCost {
  TimeBreakdown time;  ///< Without loading, which depends on the other RPCs of the copy.
  Duration duration{};
  Seconds deviation{};  ///< The standard deviation of the time, from one draw of lengths to the next.
  std::vector<StageMemory> stages;    ///< A given cost has one, for the whole mesh.
  Bytes runtime;                      ///< The backend's process holds this on each device,
  Bytes process;                      ///< and this in the host's RAM.
  bool keeps_weights_on_host = true;  ///< If not, an engine that is synced drops them when it sleeps.
  bool starts_first = false;          ///< The engine is asleep already while the trainer loads.
  bool frees_gradients = false;
  bool borrows_buffers = false;  ///< It runs in the actor's weights, where those stay on its devices.
  Bandwidth host_link;           ///< For loading and offloading; zero if those are free.
  Seconds cleanup{};             ///< Each kind of state that makes the round trip adds this.
  double model_flops = 0;        ///< Useful ones, on all devices: no recompute and no padding.
  std::optional<GenerationFacts> generation;
  Pace pace;                  ///< Only episodes that are costed in closed form have it.
  std::string cache_problem;  ///< Why the engine cannot start, if so.

  bool estimated() const { return host_link.per_second > 0; }
};

struct SyncCost {
  Duration duration{};
  Bytes bucket;  ///< On each device of both meshes.
};

}  // namespace sim
