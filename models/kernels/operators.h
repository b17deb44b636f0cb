// The time of a block's operations on one device.
#pragma once

#include "models/architecture/block.h"
#include "models/cost.h"
#include "models/kernels/kernel_timer.h"
#include "models/setup.h"
#include "topology/collectives.h"

namespace sim {

/// The links of `mesh`, at the rates that collectives achieve on them.
Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants);
/// The same for the collectives of `backend`, which may have an all-reduce of its own.
Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants, Backend backend);

/// `copies` are those of each row in an all-to-all.
Seconds collective_time(Collective kind, double bytes, GroupSpan group, const Fabric& fabric, int copies = 1);

/// The host takes this long to launch one collective.
Seconds collective_launch_time(const Constants& constants, Backend backend);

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
  BlockTime backward;      ///< With the second run of the steps in a loop.
  BlockTime checkpointed;  ///< The second run of the forward pass, if the whole block is recomputed.
  BlockTime recomputed;    ///< The second run of the operations that `recompute` lists.
};

/// It refers to the setup.
class OperatorTimer {
 public:
  explicit OperatorTimer(const RpcSetup& setup);

  /// `forward` is the block's, perhaps with a loop. Only a train RPC gets more than the forward pass.
  BlockPasses time(const Block& block, const Dataflow& forward, const Load& load) const;

  const KernelTimer& kernels() const { return kernels_; }
  Bandwidth memory_bandwidth() const { return kernels_.memory_bandwidth(); }
  const Fabric& fabric() const { return fabric_; }

 private:
  struct Running;

  void add(const Matmul& matmul, const Running& running) const;
  void add(const Attention& attention, const Running& running) const;
  void add(const Recurrence& recurrence, const Running& running) const;
  void add(const Elementwise& elementwise, const Running& running) const;
  void add(const Communication& communication, const Running& running) const;
  void add(const NoWork& /*work*/, const Running& /*running*/) const {}
  void add_kernels(BlockTime& pass, Seconds compute, double kernels) const;

  const RpcSetup& setup_;
  const Constants& constants_;
  bool trains_;
  double imbalance_;
  KernelTimer kernels_;
  Fabric fabric_;
  Seconds launch_;
  Seconds collective_launch_;
  std::array<GroupSpan, 5> groups_;  ///< By Group.
};

/// The FLOPs of a block's forward and, if `trains`, backward pass, with nothing recomputed or masked.
double useful_flops(const Block& block, const Load& load, bool trains);

}  // namespace sim
