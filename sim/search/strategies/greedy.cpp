// This does what a careful user does by hand. It puts every RPC on the whole cluster and a model's passes on
// the trainer's layout, and turns savings on until the plan fits. It then makes one change at a time, for as
// long as the plan gets faster.
#include <set>

#include "sim/search/strategies/built_in.h"
#include "sim/search/strategies/lookup.h"

namespace sim::search {
namespace {

constexpr int kLayoutsForSpeed = 3;
constexpr int kLayoutsForMemory = 24;
constexpr std::size_t kMeshesTried = 4;
constexpr std::int64_t kMostEvaluations = 100'000;

class Tuner {
 public:
  Tuner(const Search& search, Worker& worker)
      : search_(search), rpcs_(search.rpcs()), worker_(worker), plan_(rpcs_.size()) {}

  /// Returns whether it found a plan that fits.
  bool tune_on(int first_device, int devices) {
    for (int rpc = 0; rpc < std::ssize(rpcs_); ++rpc) {
      const int largest = std::max(first_shape_above(rpcs_[rpc], devices) - 1, 0);
      const int shape = find_shape(rpcs_[rpc], first_device, devices).value_or(largest);
      const Shape& chosen = rpcs_[rpc].shapes[shape];
      plan_[rpc] = {shape, can_start_at(chosen, first_device) ? first_device : chosen.first_devices.front(),
                    0};
    }
    for (int rpc = 0; rpc < std::ssize(rpcs_); ++rpc) {
      if (leads_its_model(rpc) || plan_[rpc].variant == Pick::kOpen) set_layout(plan_, rpc, 0);
    }
    score_ = worker_.evaluate(plan_);
    for (bool improved = true; improved && worker_.keep_going();) {
      improved = false;
      for (int rpc = 0; rpc < std::ssize(rpcs_); ++rpc) improved |= try_layouts(rpc);
      for (int rpc = 0; rpc < std::ssize(rpcs_); ++rpc) improved |= try_settings(plan_, score_, rpc);
    }
    return score_.fits();
  }

 private:
  static bool is_better(const Score& a, const Score& b) {
    return a.cost < kNever &&
           (b.cost == kNever || std::pair(a.overflow, a.cost) < std::pair(b.overflow, b.cost));
  }

  bool leads_its_model(int rpc) const {
    return std::none_of(rpcs_.begin(), rpcs_.begin() + rpc,
                        [&](const Candidates& one) { return one.model == rpcs_[rpc].model; });
  }

  void make_frugal(Picks& plan, int rpc) const {
    const std::span<const Variant> variants = search_.variants(rpc, plan[rpc]);
    const auto least = std::min_element(variants.begin(), variants.end(),
                                        [](const Variant& a, const Variant& b) { return a.bytes < b.bytes; });
    plan[rpc].variant = static_cast<int>(least - variants.begin());
    plan[rpc].offload = layout_of(rpcs_[rpc], plan[rpc]).offloads - 1;
  }

  /// The model's later RPCs share the copy where they can.
  void set_layout(Picks& plan, int rpc, int layout) const {
    plan[rpc].layout = layout;
    make_frugal(plan, rpc);
    for (int later = rpc + 1; later < std::ssize(rpcs_); ++later) {
      const std::optional<Pick> sharing = pick_sharing(rpcs_[later], rpcs_[rpc], plan[rpc]);
      if (!sharing) continue;
      plan[later] = *sharing;
      make_frugal(plan, later);
    }
  }

  bool try_settings(Picks& plan, Score& score, int rpc) {
    bool improved = false;
    Picks next = plan;
    Pick& pick = next[rpc];
    const int variants = static_cast<int>(search_.variants(rpc, pick).size());
    for (pick.offload = 0; pick.offload < layout_of(rpcs_[rpc], pick).offloads; ++pick.offload) {
      for (pick.variant = 0; pick.variant < variants; ++pick.variant) {
        const Score next_score = worker_.evaluate(next);
        if (!is_better(next_score, score)) continue;
        plan = next;
        score = next_score;
        improved = true;
      }
    }
    return improved;
  }

  bool try_layouts(int rpc) {
    for (int earlier = 0; earlier < rpc; ++earlier) {
      const bool shares =
          layout_of(rpcs_[earlier], plan_[earlier]).copy == layout_of(rpcs_[rpc], plan_[rpc]).copy;
      if (shares && !rpcs_[rpc].listed) return false;
    }
    bool improved = false;
    const int layouts = static_cast<int>(rpcs_[rpc].shapes[plan_[rpc].shape].layouts.size());
    for (int layout = 0; layout < std::min(layouts, score_.fits() ? kLayoutsForSpeed : kLayoutsForMemory) &&
                         worker_.keep_going();
         ++layout) {
      Picks next = plan_;
      set_layout(next, rpc, layout);
      Score score = worker_.evaluate(next);
      for (int changed = rpc; changed < std::ssize(rpcs_); ++changed) {
        if (rpcs_[changed].model == rpcs_[rpc].model) try_settings(next, score, changed);
      }
      if (!is_better(score, score_)) continue;
      plan_ = next;
      score_ = score;
      improved = true;
    }
    return improved;
  }

  const Search& search_;
  std::span<const Candidates> rpcs_;
  Worker& worker_;
  Picks plan_;
  Score score_;
};

/// Lists the meshes that every RPC can use, or else the largest that any can. Each is a first device and a
/// size, and the largest comes first.
std::vector<std::pair<int, int>> common_meshes(std::span<const Candidates> rpcs) {
  std::set<std::pair<int, int>> common;
  std::pair largest(0, 0);
  for (const Candidates& rpc : rpcs) {
    for (const Shape& shape : rpc.shapes) {
      const int first = shape.first_devices.front();
      const auto has_it = [&](const Candidates& other) {
        return (other.listed && !rpc.listed) || find_shape(other, first, shape.devices);
      };
      largest = std::min(largest, std::pair(-shape.devices, first));
      if (std::all_of(rpcs.begin(), rpcs.end(), has_it)) common.emplace(-shape.devices, first);
    }
  }
  if (common.empty()) common.insert(largest);
  std::vector<std::pair<int, int>> meshes;
  for (const auto& [negated_size, first] : common) {
    if (meshes.size() < kMeshesTried) meshes.emplace_back(first, -negated_size);
  }
  return meshes;
}

}  // namespace

void search_greedy(Search& search) {
  search.run_round(1, kMostEvaluations, [&](int /*job*/, Worker& worker) {
    Tuner tuner(search, worker);
    for (const auto& [first_device, devices] : common_meshes(search.rpcs())) {
      if (tuner.tune_on(first_device, devices)) return;
    }
  });
}

}  // namespace sim::search
