#include "tests/support/slow_replay.h"

namespace sim::test {
namespace {

class SlowEngine {
 public:
  explicit SlowEngine(const Scenario& scenario)
      : scenario_(scenario), rpcs_(scenario.rpcs), count_(static_cast<int>(rpcs_.size())) {}

  SlowReplay run() {
    for (int iteration = 0; iteration < scenario_.iterations; ++iteration) add_instances(iteration);
    for (SlowInstance& instance : out_.instances) add_waits(instance);
    dispatch();
    for (int device = 0; device < scenario_.cluster.devices(); ++device) add_ledgers(device);
    return out_;
  }

 private:
  const Execution& placed(int rpc) const { return rpcs_[rpc].placement.value(); }

  /// A copy is known by its first RPC.
  int copy_of(int rpc) const {
    for (int other = 0; other < rpc; ++other) {
      if (rpcs_[other].model != rpcs_[rpc].model) continue;
      const Execution& a = placed(other);
      const Execution& b = placed(rpc);
      if (a.backend == b.backend && a.mesh == b.mesh && a.tp == b.tp) return other;
    }
    return rpc;
  }
  std::vector<int> members_of(int copy) const {
    std::vector<int> members;
    for (int rpc = 0; rpc < count_; ++rpc) {
      if (rpcs_[rpc].model >= 0 && copy_of(rpc) == copy) members.push_back(rpc);
    }
    return members;
  }
  int trainer_of(int rpc) const {
    for (int other = 0; other < count_; ++other) {
      if (rpcs_[other].type == RpcType::train && rpcs_[other].model == rpcs_[rpc].model) return other;
    }
    return -1;
  }
  bool names_follower(int rpc) const {
    return trainer_of(rpc) >= 0 && copy_of(rpc) == rpc && copy_of(trainer_of(rpc)) != rpc;
  }
  bool descends(int rpc, int ancestor) const {
    return std::any_of(rpcs_[rpc].after.begin(), rpcs_[rpc].after.end(),
                       [&](int parent) { return parent == ancestor || descends(parent, ancestor); });
  }
  int lag_of(int reader) const {
    return descends(reader, trainer_of(reader)) ? 0 : 1 + rpcs_[reader].staleness;
  }
  std::set<int> devices_of(int rpc) const {
    const std::vector<int> devices = rpcs_[rpc].placement ? placed(rpc).mesh.devices() : std::vector<int>();
    return {devices.begin(), devices.end()};
  }

  void add_instances(int iteration) {
    for (int rpc = 0; rpc < count_; ++rpc) {
      const Duration time = rpcs_[rpc].placement ? placed(rpc).cost.value().time : rpcs_[rpc].host_time;
      out_.instances.push_back({task_kind_of(rpcs_[rpc].type), rpc, iteration, devices_of(rpc), {}, time});
      if (!names_follower(rpc)) continue;
      std::set<int> both = devices_of(rpc);
      both.merge(devices_of(trainer_of(rpc)));
      out_.instances.push_back({TaskKind::sync, rpc, iteration, both, {}, placed(rpc).sync.time.value()});
      if (placed(rpc).sync.mode == SyncMode::push) continue;
      out_.instances.push_back(
          {TaskKind::sync_back, rpc, iteration, both, {}, placed(rpc).sync.time.value()});
      for (const int reader : members_of(rpc)) out_.refused |= rpcs_[reader].staleness > 0;
    }
  }

  void add_waits(SlowInstance& instance) {
    const int rpc = instance.rpc;
    const int train = trainer_of(rpc);
    const auto wait = [&](TaskKind kind, int on, int lag) {
      for (int i = 0; i < std::ssize(out_.instances); ++i) {
        const SlowInstance& other = out_.instances[i];
        if (other.kind == kind && other.rpc == on && other.iteration == instance.iteration - lag)
          instance.waits_for.insert(i);
      }
    };
    const auto wait_for_rpc = [&](int on, int lag) { wait(task_kind_of(rpcs_[on].type), on, lag); };
    if (is_sync_kind(instance.kind)) {
      for (const int reader : members_of(rpc)) wait_for_rpc(reader, lag_of(reader) == 0 ? 1 : 0);
      for (const int earlier : instance.kind == TaskKind::sync ? std::vector{train} : rpcs_[train].after)
        wait_for_rpc(earlier, 0);
      if (instance.kind == TaskKind::sync_back) wait(TaskKind::sync, rpc, 1);
      return;
    }
    for (const int earlier : rpcs_[rpc].after) wait_for_rpc(earlier, 0);
    wait_for_rpc(rpc, 1);
    for (int other = 0; other < count_ && rpc == train; ++other) {
      if (rpcs_[other].model != rpcs_[rpc].model) continue;
      wait(TaskKind::sync, other, 1);
      wait(TaskKind::sync_back, other, 0);
    }
    if (train < 0 || rpc == train) return;
    if (copy_of(rpc) == copy_of(train)) {
      wait_for_rpc(train, lag_of(rpc));
    } else {
      wait(TaskKind::sync, copy_of(rpc), lag_of(rpc));
    }
  }

  void dispatch() {
    std::vector<SlowInstance>& all = out_.instances;
    std::vector<Duration> booked(scenario_.cluster.devices());
    std::vector<bool> done(all.size());
    const auto priority = [&](int i) {
      const int rank = (is_sync_kind(all[i].kind) ? 1 : 0) + (all[i].kind == TaskKind::sync ? 1 : 0);
      return std::tuple(all[i].ready, all[i].iteration, rank, all[i].rpc);
    };
    while (!out_.refused && out_.dispatch_order.size() < all.size()) {
      int next = -1;
      for (int i = 0; i < std::ssize(all); ++i) {
        if (done[i] ||
            !std::all_of(all[i].waits_for.begin(), all[i].waits_for.end(), [&](int on) { return done[on]; }))
          continue;
        for (const int on : all[i].waits_for) all[i].ready = std::max(all[i].ready, all[on].end);
        if (next < 0 || priority(i) < priority(next)) next = i;
      }
      out_.refused = next < 0;
      if (next < 0) return;
      SlowInstance& instance = all[next];
      instance.start = instance.ready;
      for (const int device : instance.devices) instance.start = std::max(instance.start, booked[device]);
      instance.end = instance.start + instance.duration;
      for (const int device : instance.devices) booked[device] = instance.end;
      out_.makespan = std::max(out_.makespan, instance.end);
      done[next] = true;
      out_.dispatch_order.push_back(next);
    }
  }

  /// What a copy has on `device`: all the time, or only while it is in use.
  Bytes static_on(int device, int copy, bool offloaded) const {
    Bytes largest;
    bool all_offload = true;
    for (const int rpc : members_of(copy)) {
      largest = std::max(largest, placed(rpc).cost.value().static_memory);
      all_offload = all_offload && !placed(rpc).offload.empty();
    }
    return all_offload == offloaded && devices_of(copy).contains(device) ? largest : Bytes();
  }

  void add_ledgers(int device) {
    Bytes resident;
    out_.node_ram.resize(scenario_.cluster.nodes());
    Bytes& ram = out_.node_ram[scenario_.cluster.locate(device).node];
    for (int copy = 0; copy < count_; ++copy) {
      resident += static_on(device, copy, false);
      ram += static_on(device, copy, true);
    }
    Bytes peak = resident;
    for (const SlowInstance& instance : out_.instances) {
      if (!instance.devices.contains(device)) continue;
      const Bytes other = is_sync_kind(instance.kind)
                              ? static_on(device, copy_of(trainer_of(instance.rpc)), true)
                              : placed(instance.rpc).cost.value().active_memory;
      peak = std::max(peak, resident + static_on(device, copy_of(instance.rpc), true) + other);
    }
    out_.device_peaks.push_back(peak);
    const Pool& pool = scenario_.cluster.pool_of(device);
    out_.fits = out_.fits && peak <= pool.device.memory && ram <= pool.host_memory.value_or(ram);
  }

  const Scenario& scenario_;
  const std::vector<Rpc>& rpcs_;
  int count_;
  SlowReplay out_;
};

}  // namespace

SlowReplay replay_slowly(const Scenario& scenario) { return SlowEngine(scenario).run(); }

}  // namespace sim::test
