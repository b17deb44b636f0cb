#include "sim/plan/step_graph.h"

#include "sim/base/text.h"

namespace sim {
namespace {

class StepBuilder {
 public:
  StepBuilder(const Scenario& scenario, const RpcGraph& rpcs, const Copies& copies,
              std::span<const SyncMode> modes)
      : scenario_(scenario),
        rpcs_(rpcs),
        copies_(copies),
        readers_(copies.size()),
        sync_back_of_(copies.size(), -1),
        sync_of_(copies.size(), -1) {
    for (int rpc = 0; rpc < std::ssize(scenario.rpcs); ++rpc) {
      step_.tasks.push_back({task_kind_of(scenario.rpcs[rpc].type), rpc});
      if (rpcs.is_reader(rpc) && copies.copy_of(rpc) >= 0) readers_[copies.copy_of(rpc)].push_back(rpc);
    }
    for (int copy = 0; copy < copies.size(); ++copy) {
      if (copies.is_follower(copy) && modes[copy] == SyncMode::round_trip)
        sync_back_of_[copy] = add_sync(TaskKind::sync_back, copy);
    }
    for (int copy = 0; copy < copies.size(); ++copy) {
      if (copies.is_follower(copy)) sync_of_[copy] = add_sync(TaskKind::sync, copy);
    }
  }

  StepGraph build() {
    for (int rpc = 0; rpc < std::ssize(scenario_.rpcs); ++rpc) add_waits_of_rpc(rpc);
    step_.between_uses.resize(copies_.size());
    for (int copy = 0; copy < copies_.size(); ++copy) {
      if (!copies_.is_follower(copy)) continue;
      add_waits_of_follower(copy);
      step_.between_uses[copy] = between_uses(copy);
    }
    step_.graph = TaskGraph(static_cast<int>(step_.tasks.size()), std::move(waits_));
    step_.cycle = step_.graph.cycle();
    return std::move(step_);
  }

 private:
  int trainer_of(int copy) const { return rpcs_.trainer_of(copies_[copy].model); }

  int add_sync(TaskKind kind, int copy) {
    step_.tasks.push_back({kind, copies_[copy].first_rpc, trainer_of(copy)});
    return static_cast<int>(step_.tasks.size()) - 1;
  }

  void add_waits_of_rpc(int rpc) {
    for (const int earlier : scenario_.rpcs[rpc].after) waits_.push_back({rpc, earlier, 0});
    waits_.push_back({rpc, rpc, 1});
    if (!rpcs_.is_reader(rpc)) return;
    const int copy = copies_.copy_of(rpc);
    const bool synced = copy >= 0 && copies_.is_follower(copy);
    waits_.push_back(
        {rpc, synced ? sync_of_[copy] : rpcs_.trainer_of(scenario_.rpcs[rpc].model), rpcs_.lag(rpc)});
  }

  void add_waits_of_follower(int copy) {
    const int train = trainer_of(copy);
    const int sync = sync_of_[copy];
    const int sync_back = sync_back_of_[copy];
    const auto wait_for_readers = [&](int task) {
      for (const int reader : readers_[copy])
        waits_.push_back({task, reader, rpcs_.lag(reader) == 0 ? 1 : 0});
    };
    waits_.push_back({sync, train, 0});
    wait_for_readers(sync);
    waits_.push_back({train, sync, 1});
    if (sync_back < 0) return;
    for (const int earlier : scenario_.rpcs[train].after) waits_.push_back({sync_back, earlier, 0});
    wait_for_readers(sync_back);
    waits_.push_back({sync_back, sync, 1});
    waits_.push_back({train, sync_back, 0});
    for (const int reader : readers_[copy]) step_.stale_round_trip |= scenario_.rpcs[reader].staleness > 0;
  }

  /// A stale reader may run at any point of the step, so it leaves no such gap.
  std::vector<bool> between_uses(int copy) const {
    std::vector<bool> between(scenario_.rpcs.size());
    for (int rpc = 0; rpc < std::ssize(between); ++rpc) {
      const auto is_done = [&](int reader) {
        return rpcs_.lag(reader) == 0 || (rpcs_.lag(reader) == 1 && rpcs_.follows(rpc, reader));
      };
      between[rpc] = !rpcs_.follows(rpc, trainer_of(copy)) &&
                     std::all_of(readers_[copy].begin(), readers_[copy].end(), is_done);
    }
    return between;
  }

  const Scenario& scenario_;
  const RpcGraph& rpcs_;
  const Copies& copies_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> sync_back_of_;
  std::vector<int> sync_of_;
  std::vector<Wait> waits_;
  StepGraph step_;
};

}  // namespace

StepGraph build_step_graph(const Scenario& scenario, const RpcGraph& rpcs, const Copies& copies,
                           std::span<const SyncMode> modes) {
  return StepBuilder(scenario, rpcs, copies, modes).build();
}

std::string task_name(const Scenario& scenario, const StepTask& task) {
  const std::string& name = scenario.rpcs[task.rpc].name;
  return task.is_sync() ? fmt::format("{} {}", name_of(task.kind), name) : name;
}

}  // namespace sim
