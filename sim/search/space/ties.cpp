// The part of a Space that keeps a plan to what the framework demands of several RPCs together.
#include "sim/search/space/space.h"

namespace sim::search {
namespace {

SharedSettings those_of(SharedSettings settings, bool variants) {
  SharedSettings part;
  for (int index = 0; index < kSharedSettings; ++index) {
    const auto setting = static_cast<Shared>(index);
    if (settings.contains(setting) && belongs_to_variants(setting) == variants) part.insert(setting);
  }
  return part;
}

}  // namespace

/// Two RPCs that the user has fixed are taken as they are.
void Space::find_ties() {
  for (int later = 0; later < size(); ++later) {
    for (int earlier = 0; earlier < later && rpcs_[later].listed.size() != 1; ++earlier) {
      const Rpc& a = scenario_.rpcs[rpcs_[earlier].index];
      const Rpc& b = scenario_.rpcs[rpcs_[later].index];
      const Tie tie = tie_between(scenario_, a, b);
      Candidates& follower = candidates_[later];
      if (tie != Tie::none) ties_.push_back({earlier, later, tie});
      if (demands_one_mesh(tie) && follower.mesh_leader < 0) follower.mesh_leader = earlier;
      if (tie == Tie::same_copy && follower.copy_leader < 0) follower.copy_leader = earlier;
      find_shared_settings(earlier, later);
    }
  }
}

void Space::find_shared_settings(int earlier, int later) {
  const Rpc& a = scenario_.rpcs[rpcs_[earlier].index];
  const Rpc& b = scenario_.rpcs[rpcs_[later].index];
  // A fixed RPC may have a setting that the framework lacks, and that no other RPC can therefore be
  // given.
  const std::vector<Execution>& listed = rpcs_[earlier].listed;
  if (listed.size() == 1 && !why_not_launchable(scenario_, a, listed.front()).empty()) return;
  SharedSettings shared = settings_shared_by(scenario_, a, b);
  // Under any framework, FSDP's offload policy holds for every pass of a trained model.
  if (a.model == b.model && a.type == RpcType::train && b.type == RpcType::infer && !rpcs_[later].is_listed)
    shared.insert(Shared::cpu_optimizer);
  for (const int rpc : {earlier, later}) rpcs_[rpc].shared |= shared;
  if (const SharedSettings part = those_of(shared, false); !part.empty())
    rpcs_[later].shared_by_layouts.push_back({earlier, part});
  // What both already take from a third RPC need not be compared again.
  SharedSettings part = those_of(shared, true);
  for (const Sharing& own : rpcs_[later].shared_by_variants) {
    for (Sharing theirs : rpcs_[earlier].shared_by_variants) {
      if (theirs.earlier == own.earlier) part = part.without(theirs.settings &= own.settings);
    }
  }
  if (!part.empty()) rpcs_[later].shared_by_variants.push_back({earlier, part});
}

void Space::find_forced_offloads() {
  const std::optional<std::pair<int, int>> actor = generator_and_trainer(scenario_);
  if (!actor) return;
  const auto depends_on_colocation = [](const TiedPair& pair) {
    return pair.tie != tie_when(pair.tie, true);
  };
  const auto place_of = [&](int index) {
    return static_cast<int>(std::ranges::find(rpcs_, index, &RpcSpace::index) - rpcs_.begin());
  };
  if (std::ranges::any_of(ties_, depends_on_colocation))
    generator_and_trainer_.emplace(place_of(actor->first), place_of(actor->second));
  for (RpcSpace& space : rpcs_) {
    for (std::size_t backend = 0; backend < ForcedOffloads().size() && !space.is_listed; ++backend) {
      for (const bool is_colocated : {false, true}) {
        const std::optional<Offload> forced = forced_offload(scenario_, scenario_.rpcs[space.index],
                                                             static_cast<Backend>(backend), is_colocated);
        if (!forced) continue;
        if (!space.forced_offloads) space.forced_offloads.emplace();
        (*space.forced_offloads)[backend][is_colocated ? 1 : 0] = forced;
        generator_and_trainer_.emplace(place_of(actor->first), place_of(actor->second));
      }
    }
  }
}

int Space::offload_is_settled_at(int rpc) const {
  if (!rpcs_[rpc].forced_offloads) return 0;
  return 1 + std::max({rpc, generator_and_trainer_->first, generator_and_trainer_->second});
}

void Space::force_offloads(int decided, Plan& plan) const {
  const auto [generator, trainer] = *generator_and_trainer_;
  if (std::max(generator, trainer) >= decided) return;
  const PlanEntry& engines = plan[rpcs_[generator].index];
  const PlanEntry& trainers = plan[rpcs_[trainer].index];
  const bool is_colocated = engines.costed->execution.mesh.overlaps(
      trainers.costed->execution.mesh, trainers.first_device - engines.first_device);
  for (const RpcSpace& space : std::span(rpcs_).first(decided)) {
    if (!space.forced_offloads) continue;
    PlanEntry& planned = plan[space.index];
    const auto backend = static_cast<std::size_t>(planned.costed->execution.backend);
    planned.offload = (*space.forced_offloads)[backend][is_colocated ? 1 : 0].value_or(planned.offload);
  }
}

bool Space::keeps_tie(const TiedPair& pair, const Picks& picks) const {
  const Pick& a = picks[pair.earlier];
  const Pick& b = picks[pair.later];
  if (a.first_device == Pick::kOpen || b.first_device == Pick::kOpen) return true;
  Tie tie = pair.tie;
  if (tie != tie_when(tie, true) && generator_and_trainer_) {
    const auto [generator, trainer] = *generator_and_trainer_;
    const Pick& engines = picks[generator];
    const Pick& trainers = picks[trainer];
    if (engines.first_device != Pick::kOpen && trainers.first_device != Pick::kOpen)
      tie = tie_when(
          tie, mesh(generator, engines.shape)
                   .overlaps(mesh(trainer, trainers.shape), trainers.first_device - engines.first_device));
  }
  const Mesh& own = mesh(pair.earlier, a.shape);
  const Mesh& other = mesh(pair.later, b.shape);
  if (a.first_device != b.first_device || own != other)
    return !demands_one_mesh(tie) && !own.overlaps(other, b.first_device - a.first_device);
  if (tie == Tie::separate_meshes) return false;
  const auto copy_of = [&](int rpc) {
    return rpcs_[rpc].shapes[picks[rpc].shape].layouts[picks[rpc].layout].copy;
  };
  return pair.tie != Tie::same_copy || a.layout == Pick::kOpen || b.layout == Pick::kOpen ||
         copy_of(pair.earlier) == copy_of(pair.later);
}

bool Space::shares_what_it_must(const Picks& picks, int rpc, int layout) const {
  const auto values_of = [&](int one, int its_layout) -> const SharedValues& {
    return rpcs_[one].shared_values[rpcs_[one].shape_index[picks[one].shape].first_entry + its_layout];
  };
  for (const auto& [earlier, settings] : rpcs_[rpc].shared_by_layouts) {
    if (picks[earlier].layout == Pick::kOpen) continue;
    const SharedValues& own = values_of(rpc, layout);
    const SharedValues& theirs = values_of(earlier, picks[earlier].layout);
    for (std::size_t setting = 0; setting < own.size(); ++setting) {
      if (settings.contains(static_cast<Shared>(setting)) && !go_together(own[setting], theirs[setting]))
        return false;
    }
  }
  return true;
}

bool Space::keeps_ties(const Picks& picks) const {
  if (!std::ranges::all_of(ties_, [&](const TiedPair& pair) { return keeps_tie(pair, picks); })) return false;
  for (int rpc = 1; rpc < size(); ++rpc) {
    if (picks[rpc].layout != Pick::kOpen && !shares_what_it_must(picks, rpc, picks[rpc].layout)) return false;
  }
  return true;
}

int Space::layout_that_goes(const Picks& picks, int rpc) const {
  const Pick& pick = picks[rpc];
  const std::vector<Layout>& layouts = rpcs_[rpc].shapes[pick.shape].layouts;
  const int leader = candidates_[rpc].copy_leader;
  const bool is_led = leader >= 0 && picks[leader].layout != Pick::kOpen;
  const int copy = is_led ? rpcs_[leader].shapes[picks[leader].shape].layouts[picks[leader].layout].copy : 0;
  const auto goes = [&](int layout) {
    return (!is_led || layouts[layout].copy == copy) && shares_what_it_must(picks, rpc, layout);
  };
  if (pick.layout != Pick::kOpen && goes(pick.layout)) return pick.layout;
  for (int layout = 0; layout < std::ssize(layouts); ++layout) {
    if (goes(layout)) return layout;
  }
  return Pick::kOpen;
}

bool Space::follows_layout_of(int rpc, int earlier) const {
  return candidates_[rpc].copy_leader == earlier ||
         std::ranges::count(rpcs_[rpc].shared_by_layouts, earlier, &Sharing::earlier) > 0;
}

int Space::nearest_variant(const Picks& picks, int rpc) const {
  const Pick& pick = picks[rpc];
  if (pick.variant == Pick::kOpen) return Pick::kOpen;
  boost::container::small_vector<std::pair<SharedSettings, const Execution*>, 4> others;
  for (const auto& [earlier, settings] : rpcs_[rpc].shared_by_variants) {
    const int variant = variant_that_goes(picks, earlier);
    if (variant == Pick::kOpen) return Pick::kOpen;
    others.emplace_back(settings, &costed_index(earlier, picks[earlier]).costed_variants[variant].execution);
  }
  const EntryIndex& entry = costed_index(rpc, pick);
  const auto goes = [&](int variant) {
    return std::ranges::none_of(others, [&](const auto& other) {
      return first_difference(other.first, *other.second, entry.costed_variants[variant].execution)
          .has_value();
    });
  };
  for (int variant = pick.variant; variant < entry.variants; ++variant) {
    if (goes(variant)) return variant;
  }
  for (int variant = pick.variant - 1; variant >= 0; --variant) {
    if (goes(variant)) return variant;
  }
  return Pick::kOpen;
}

}  // namespace sim::search
