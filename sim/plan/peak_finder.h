#pragma once

#include "sim/plan/evaluator.h"

namespace sim {

/// The fullest device of the evaluator's plan, by the Ledger's rules but several times as fast. A ledger
/// grows only where a slab begins, so it looks only there, and an RPC that is elsewhere counts as an empty
/// slab, not as a branch. It refers to the evaluator, and keeps its storage.
class PeakFinder {
 public:
  explicit PeakFinder(const Evaluator& evaluator) : evaluator_(evaluator) {}

  /// The most by which a device that is in use is overfull; negative if all have room. `margin` is the share
  /// of a device that counts as taken.
  Bytes worst_excess(double margin);

 private:
  /// All ones for each StaticPart that counts.
  using PartMask = std::array<std::int64_t, kStaticParts>;

  struct Row {
    const Option* option = nullptr;
    int first_device = 0;
    int copy = 0;
    int rpc = 0;
    bool names_copy = false;
    const PartMask* resident = nullptr;  ///< Nothing, unless it names its copy.
    const PartMask* loaded = nullptr;
    const Slab* here = nullptr;
  };
  struct CopyHere {
    const Slab* largest = nullptr;
    std::int64_t weights_away = 0;  ///< A mask.
  };

  void prepare();
  std::int64_t peak_at(int device);
  std::int64_t runtime_here() const;
  std::int64_t sleeping_weights(int own_copy, int task) const;

  const Evaluator& evaluator_;
  std::vector<Row> rows_;
  std::vector<CopyHere> copies_;
  std::vector<int> sleepers_;
  bool has_estimates_ = false;
  bool offloads_ = false;
};

}  // namespace sim
