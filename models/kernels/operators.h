// The time of a block's operations on one device.
#pragma once

#include "models/architecture/block.h"
#include "models/cost.h"
#include "models/setup.h"
#include "topology/collectives.h"

namespace sim {

/// The links of `mesh`, at the rates that collectives achieve on them.
Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants);

/// What remains of `communication` that runs beside `compute`, if at most `hidden_share` of it can hide.
inline Seconds exposed(Seconds communication, Seconds compute, double hidden_share) {
  return std::max(communication - compute, (1 - hidden_share) * communication);
}

struct BlockTime {
  Seconds compute{};
  // Communication along each axis.
  Seconds tp{};
  Seconds cp{};
  Seconds ep{};
  Seconds tp_beside_matmuls{};  ///< The part of `tp` that may hide without `overlap`.
  Seconds launching{};  ///< The host's time to launch it all, which runs ahead of the device if it can.

  void add(const BlockTime& other, double times = 1) {
    compute += times * other.compute;
    tp += times * other.tp;
    cp += times * other.cp;
    ep += times * other.ep;
    tp_beside_matmuls += times * other.tp_beside_matmuls;
    launching += times * other.launching;
  }
};

struct BlockPasses {
  BlockTime forward;
  BlockTime backward;    ///< With the second run of the steps in a loop.
  BlockTime recomputed;  ///< The second run of the operations that `recompute` lists.
};

/// It refers to the setup.
class OperatorTimer {
 public:
  explicit OperatorTimer(const RpcSetup& setup);

  /// `forward` is the block's, perhaps with a loop. Only a train RPC gets more than the forward pass.
  BlockPasses time(const Block& block, const Dataflow& forward, const Load& load) const;

  /// The longer of compute and memory time rules; near the ridge neither hides the other fully.
  Seconds roofline(Seconds compute, Seconds memory) const {
    const auto [shorter, longer] = std::minmax(compute, memory);
    return longer > Seconds() ? longer + constants_.ridge_penalty * shorter * (shorter / longer) : longer;
  }
  Bandwidth memory_bandwidth() const { return memory_; }
  FlopRate attention_rate() const { return attention_; }
  const Fabric& fabric() const { return fabric_; }

 private:
  struct Running;

  Seconds product(double outputs, double depth, double bytes, FlopRate rate) const;
  Seconds collective(Collective kind, double bytes, const Communication& communication) const;
  void add(const Matmul& matmul, const Running& running) const;
  void add(const Attention& attention, const Running& running) const;
  void add(const Elementwise& elementwise, const Running& running) const;
  void add(const Communication& communication, const Running& running) const;
  void add(const NoWork& /*work*/, const Running& /*running*/) const {}
  void add_kernels(BlockTime& pass, Seconds compute, double kernels) const;

  const RpcSetup& setup_;
  const Constants& constants_;
  bool trains_;
  double imbalance_;
  FlopRate half_;
  FlopRate fp8_;
  FlopRate attention_;
  Bandwidth memory_;
  Fabric fabric_;
  std::array<GroupSpan, 4> groups_;  ///< By Group.
};

/// The FLOPs of a block's forward and, if `trains`, backward pass, with nothing recomputed or masked.
double useful_flops(const Block& block, const Load& load, bool trains);

}  // namespace sim
