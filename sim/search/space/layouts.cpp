#include "sim/search/space/layouts.h"

#include <bit>
#include <numeric>

#include "scenarios/format/placement.h"
#include "scenarios/launchable.h"
#include "scenarios/legal_layouts.h"
#include "sim/search/space/meshes.h"

namespace sim::search {
namespace {

/// With fewer tokens of the longest sequence on a rank, the ring's sends outlast its attention.
constexpr int kFewestTokensOnRank = 2048;
constexpr int kMostVirtualStages = 8;
constexpr int kTokenStep = 1024;

class LayoutLister {
 public:
  LayoutLister(const Scenario& scenario, const Rpc& rpc, const Execution& base,
               const std::function<bool(const Execution&)>& is_wanted)
      : scenario_(scenario),
        rpc_(rpc),
        base_(base),
        is_wanted_(is_wanted),
        shape_(scenario.shape_of(rpc)),
        is_a_pass_(rpc.type != RpcType::generate && !is_engine(base.backend)),
        sequences_(sequences_a_step(rpc.workload, rpc.type)) {}

  std::vector<Execution> list(const Mesh& mesh) {
    Execution e = base_;
    e.mesh = mesh;
    const int devices = mesh.size();
    for (const int tp : choices("tp", base_.tp, tensor_splits(mesh))) {
      e.tp = tp;
      for (const int cp : choices("cp", base_.cp, context_splits())) {
        e.cp = cp;
        // Asking once here spares asking for each of the layouts below.
        if (devices % (std::int64_t{tp} * cp) != 0 ||
            !splits_heads(shape_, e, rpc_.type, layout_rules_for(scenario_, rpc_, e)))
          continue;
        for (const int pp : choices("pp", base_.pp, depths(devices / tp / cp))) {
          if (devices / tp / cp % pp != 0) continue;
          Execution grid = e;
          grid.pp = pp;
          grid.dp = devices / tp / cp / pp;
          if (grid.dp <= sequences_ && allows_dp(grid.dp)) add_interleavings(std::move(grid));
        }
      }
    }
    return std::move(layouts_);
  }

 private:
  bool is_limited(std::string_view key) const { return rpc_.limit_on(key) != nullptr; }
  /// A limited key has its value in the template.
  std::vector<int> choices(std::string_view key, int of_the_template, std::vector<int> usual) const {
    return is_limited(key) ? std::vector{of_the_template} : std::move(usual);
  }
  bool allows_dp(int dp) const {
    const Limit* limit = rpc_.limit_on("dp");
    return limit == nullptr || std::ranges::count(limit->values, dp, &Execution::dp) > 0;
  }

  std::vector<int> tensor_splits(const Mesh& mesh) const {
    std::vector<int> sizes = divisors_of(mesh.size());
    const int domain = scenario_.cluster.pool_of(mesh.first_device()).scale_up_domain;
    if (!is_engine(base_.backend)) std::erase_if(sizes, [&](int tp) { return tp > domain; });
    return sizes;
  }

  std::vector<int> context_splits() const {
    std::vector<int> sizes{1};
    for (int cp = 2; is_a_pass_ && rpc_.workload.longest_sequence() / cp >= kFewestTokensOnRank; cp *= 2)
      sizes.push_back(cp);
    return sizes;
  }

  /// One more stage is of no use unless it shortens the longest one.
  std::vector<int> depths(int devices) const {
    std::vector<int> sizes = divisors_of(base_.backend == Backend::fsdp ? 1 : devices);
    const int slots = shape_.layers + 2;
    std::erase_if(sizes, [&](int pp) {
      return pp > shape_.layers ||
             (shape_.layers % pp != 0 && !std::has_single_bit(static_cast<unsigned>(pp)) &&
              divide_rounding_up(slots, pp) == divide_rounding_up(slots, pp - 1));
    });
    return sizes;
  }

  /// Interleaving needs a micro-batch for every stage, and pays only if the virtual stages are even. Each
  /// choice at least halves the bubble of the last.
  std::vector<int> interleavings(const Execution& e) const {
    std::vector<int> sizes{1};
    for (int vpp = 2; vpp <= kMostVirtualStages && e.pp > 1 && is_a_pass_ && sequences_ / e.dp >= e.pp;
         ++vpp) {
      const bool is_even = shape_.layers % (e.pp * vpp) == 0 || (shape_.layers + 2) % (e.pp * vpp) == 0;
      if (is_even && vpp >= 2 * sizes.back()) sizes.push_back(vpp);
    }
    return sizes;
  }

  void add_interleavings(Execution e) {
    for (const int vpp : choices("vpp", base_.vpp, interleavings(e))) {
      e.vpp = vpp;
      if (!is_limited("stage_layers"))
        e.stage_layers = {.automatic = shape_.layers % (std::int64_t{e.pp} * vpp) != 0};
      add_expert_splits(e);
    }
  }

  void add_expert_splits(Execution e) {
    const int ranks = is_a_pass_ ? e.devices_per_stage() : e.tp;
    for (const int ep : choices("ep", base_.ep, divisors_of(std::gcd(ranks, std::max(shape_.experts, 1))))) {
      if (is_engine(e.backend) && ep != 1 && ep != e.tp) continue;
      e.ep = ep;
      if (!is_limited("etp")) e.etp = ep > 1 && !is_engine(e.backend) ? 1 : e.tp;
      if (is_wanted_ && !is_wanted_(e)) continue;
      for (const int zero : choices("zero", base_.zero, shardings(e))) {
        e.zero = zero;
        add_if_legal(e);
      }
    }
  }

  /// Zero 0 holds more than zero 1 and is no faster. Zero 2 and 3 do not go with a pipeline.
  std::vector<int> shardings(const Execution& e) const {
    std::vector<int> stages{default_execution(rpc_.type, e.backend).zero};
    if (!is_a_pass_ || e.pp > 1 || e.dp * e.cp == 1) return stages;
    if (e.backend == Backend::fsdp || rpc_.type == RpcType::train) stages.push_back(2);
    if (e.backend != Backend::fsdp) stages.push_back(3);
    return stages;
  }

  /// A token budget that just holds a sequence suits lengths that vary, or a user who has budgets. Otherwise
  /// it is a count of 1. The second is for a framework that lacks the first.
  std::array<int, 2> least_token_budgets() const {
    if (rpc_.type == RpcType::generate || is_limited("micro_batch") || is_limited("micro_tokens"))
      return {base_.micro_tokens, base_.micro_tokens};
    const Workload& workload = rpc_.workload;
    const int tokens =
        static_cast<int>(divide_rounding_up(workload.longest_sequence(), kTokenStep)) * kTokenStep;
    const auto has_a_budget = [](const Rpc& rpc) { return rpc.placement && rpc.placement->micro_tokens > 0; };
    const bool packs = !base_.padded && (workload.mean_sequence() < workload.longest_sequence() ||
                                         std::ranges::any_of(scenario_.rpcs, has_a_budget));
    return {packs ? tokens : 0, packs ? 0 : tokens};
  }

  void add_if_legal(Execution e) {
    // What has no effect goes back to its default, so that the written plan draws no warning.
    if (e.cp == 1 && !is_limited("cp_mode")) e.cp_mode = ContextMode::ring;
    if (!is_limited("attention_tp")) e.attention_tp = std::gcd(e.attention_tp, e.tp);
    if (e.tp == e.attention_tp && !is_limited("attention_dp")) e.attention_dp = false;
    if (!e.attention_dp && !is_limited("attention_tp")) e.attention_tp = 1;
    if (e.tp == 1 && !is_limited("sequence_parallel")) e.sequence_parallel = true;
    for (const int tokens : least_token_budgets()) {
      e.micro_tokens = tokens;
      if (!why_not_launchable(scenario_, rpc_, e).empty()) continue;
      if (is_legal(scenario_, rpc_, e)) layouts_.push_back(std::move(e));
      return;
    }
  }

  const Scenario& scenario_;
  const Rpc& rpc_;
  const Execution& base_;
  const std::function<bool(const Execution&)>& is_wanted_;
  const ModelShape& shape_;
  bool is_a_pass_;
  std::int64_t sequences_;
  std::vector<Execution> layouts_;
};

}  // namespace

std::vector<Execution> layouts_on(const Scenario& scenario, const Rpc& rpc, const Execution& base,
                                  const Mesh& mesh, const std::function<bool(const Execution&)>& is_wanted) {
  return LayoutLister(scenario, rpc, base, is_wanted).list(mesh);
}

}  // namespace sim::search
