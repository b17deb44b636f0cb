#include "sim/search/strategies/exact.h"

#include <utility>

#include "sim/search/strategies/built_in.h"
#include "sim/search/strategies/lookup.h"

namespace sim::search {
namespace {

/// The tree is dealt to the walkers at the layouts of one RPC. This finds an RPC deep enough that each walker
/// gets many branches.
int find_shared_rpc(std::span<const Candidates> rpcs, int walkers) {
  constexpr double kBranchesEach = 200;
  double branches = 1;
  int rpc = 0;
  for (; rpc + 1 < std::ssize(rpcs); ++rpc) {
    double choices = 0;
    for (const Shape& shape : rpcs[rpc].shapes)
      choices += static_cast<double>(shape.layouts.size() * shape.first_devices.size());
    branches *= choices;
    if (branches >= kBranchesEach * walkers) break;
  }
  return rpc;
}

}  // namespace

BranchAndBound::Walker::Walker(const Search& search, int shared_rpc, int share, int shares)
    : search_(search),
      rpcs_(search.rpcs()),
      shared_rpc_(shared_rpc),
      share_(share),
      shares_(shares),
      plan_(rpcs_.size()) {}

/// The largest shape comes first, since it is most often the best.
bool BranchAndBound::Walker::next_shape() {
  const Candidates& rpc = rpcs_[rpc_];
  const int leader = rpc.mesh_leader;
  const int only_size = leader < 0 ? 0 : rpcs_[leader].shapes[plan_[leader].shape].devices;
  int& index = plan_[rpc_].shape;
  if (index == Pick::kOpen)
    index = leader < 0 ? static_cast<int>(rpc.shapes.size()) : first_shape_above(rpc, only_size);
  return --index >= 0 && shape().devices >= only_size;
}

bool BranchAndBound::Walker::next_place() {
  int& first = plan_[rpc_].first_device;
  if (const int leader = rpcs_[rpc_].mesh_leader; leader >= 0)
    return std::exchange(first, plan_[leader].first_device) == Pick::kOpen && can_start_at(shape(), first);
  const std::span<const int> places = shape().first_devices;
  const auto next = std::upper_bound(places.begin(), places.end(), first);
  if (next != places.end()) first = *next;
  return next != places.end();
}

bool BranchAndBound::Walker::next_layout() {
  const int leader = rpcs_[rpc_].copy_leader;
  int& layout = plan_[rpc_].layout;
  while (!too_slow_ && ++layout < std::ssize(shape().layouts)) {
    const bool keeps_tie =
        leader < 0 || shape().layouts[layout].copy == layout_of(rpcs_[leader], plan_[leader]).copy;
    if (keeps_tie && is_mine()) return true;
  }
  return false;
}

/// Goes through every variant at one level of offload, and then at the next.
bool BranchAndBound::Walker::next_variant() {
  Pick& pick = plan_[rpc_];
  if (!too_slow_ && ++pick.variant < std::ssize(search_.variants(rpc_, pick))) return true;
  const Layout& layout = layout_of(rpcs_[rpc_], pick);
  for (int earlier = 0; earlier < rpc_; ++earlier) {
    const bool takes_its_offload = plan_[earlier].first_device == pick.first_device &&
                                   layout_of(rpcs_[earlier], plan_[earlier]).copy == layout.copy;
    if (takes_its_offload) return false;
  }
  pick.variant = 0;
  return ++pick.offload < layout.offloads;
}

bool BranchAndBound::Walker::next_sibling() {
  switch (level_) {
    case Level::shape: return next_shape();
    case Level::place: return next_place();
    case Level::layout: return next_layout();
    case Level::variant: break;
  }
  return next_variant();
}

bool BranchAndBound::Walker::is_mine() const {
  if (rpc_ != shared_rpc_) return true;
  std::uint64_t hash = 0;
  for (const Pick& pick : std::span(plan_).first(rpc_ + 1)) {
    for (const int member : {pick.shape, pick.first_device, pick.layout, pick.variant, pick.offload})
      hash = (hash + static_cast<std::uint64_t>(member + 2)) * 0x9E3779B97F4A7C15U;
  }
  return static_cast<int>((hash >> 32) % shares_) == share_;
}

void BranchAndBound::Walker::descend() {
  switch (level_) {
    case Level::shape: level_ = Level::place; break;
    case Level::place: level_ = Level::layout; break;
    case Level::layout: level_ = Level::variant; break;
    case Level::variant:
      if (rpc_ + 1 < std::ssize(rpcs_)) {
        ++rpc_;
        level_ = Level::shape;
      } else {
        awaits_replay_ = true;
      }
  }
}

void BranchAndBound::Walker::ascend() {
  Pick& pick = plan_[rpc_];
  switch (level_) {
    case Level::variant:
      pick = {pick.shape, pick.first_device, pick.layout};
      level_ = Level::layout;
      break;
    case Level::layout:
      pick = {pick.shape, pick.first_device};
      level_ = Level::place;
      break;
    case Level::place:
      pick = {pick.shape};
      level_ = Level::shape;
      break;
    case Level::shape:
      pick = {};
      --rpc_;
      level_ = Level::variant;
  }
}

void BranchAndBound::Walker::walk(Worker& worker) {
  while (!is_done() && worker.keep_going()) {
    if (std::exchange(awaits_replay_, false)) {
      worker.evaluate(plan_);
      continue;
    }
    const bool has_sibling = next_sibling();
    too_slow_ = false;
    if (!has_sibling) {
      ascend();
    } else if (level_ != Level::place || !worker.is_redundant(plan_, rpc_)) {
      const double to_beat = worker.cost_to_beat();
      const double bound = worker.bound(plan_, to_beat);
      too_slow_ = bound >= to_beat && bound < kNever;
      if (bound < to_beat) descend();
    }
  }
}

BranchAndBound::BranchAndBound(Search& search) : search_(search) {
  const int shares = search.width();
  const int shared_rpc = find_shared_rpc(search.rpcs(), shares);
  for (int share = 0; share < shares; ++share) walkers_.emplace_back(search, shared_rpc, share, shares);
}

bool BranchAndBound::run_round(std::int64_t evaluations) {
  std::vector<Walker*> busy;
  for (Walker& walker : walkers_) {
    if (!walker.is_done()) busy.push_back(&walker);
  }
  const bool may_go_on = search_.run_round(static_cast<int>(busy.size()), evaluations,
                                           [&](int job, Worker& worker) { busy[job]->walk(worker); });
  if (!std::all_of(busy.begin(), busy.end(), [](const Walker* walker) { return walker->is_done(); }))
    return may_go_on;
  search_.raise_lower_bound(search_.best_score().fits() ? search_.best_score().cost : kNever);
  return false;
}

void search_exact(Search& search) {
  for (BranchAndBound tree(search); tree.run_round(4000);) {
  }
}

}  // namespace sim::search
