#include <gmock/gmock.h>

#include "models/architecture/module_tree.h"
#include "models/time/sync_time.h"
#include "tests/support/estimates.h"

namespace sim::test {
namespace {

constexpr double kLlamaBytes = 2 * 6'738'415'616.0;

Call llama(int first_device, int devices, int tp, int pp = 1) {
  Call call("llama-2-7b", RpcType::infer, 32);
  call.execution.mesh = Mesh::range(first_device, devices);
  return call.split(tp, pp);
}

ReshardingDemand demand(const Call& source, const Call& destination) {
  return resharding_demand(source.setup(), destination.setup());
}
SyncTime sync_between(const Call& source, const Call& destination) {
  return sync_time(source.setup(), destination.setup(), demand(source, destination));
}

TEST(Sync, WorksOutWhatEachDeviceLacks) {
  const auto lacking = [](const Call& source, const Call& destination) {
    return demand(source, destination).device_lacks / kLlamaBytes;
  };
  EXPECT_EQ(lacking(llama(0, 8, 1), llama(0, 8, 2)), 0) << "a whole copy can be sliced";
  EXPECT_NEAR(lacking(llama(0, 8, 2), llama(0, 8, 1)), 1 / 2.0, 1e-3);
  EXPECT_NEAR(lacking(llama(0, 8, 1, 2), llama(0, 8, 2)), 1 / 4.0, 1e-3);
  EXPECT_NEAR(lacking(llama(0, 8, 4), llama(0, 8, 2)), 1 / 2.0, 1e-3)
      << "rank 1 has the second quarter, and needs the second half";
  EXPECT_NEAR(lacking(llama(0, 8, 2), llama(8, 8, 2)), 1 / 2.0, 1e-3);
}

TEST(Sync, PicksTheCheapestMethod) {
  EXPECT_EQ(sync_between(llama(0, 8, 1), llama(0, 8, 2)).method, SyncMethod::local_slicing);
  EXPECT_EQ(sync_between(llama(0, 8, 8), llama(8, 8, 8)).method, SyncMethod::point_to_point);
  EXPECT_EQ(sync_between(llama(0, 8, 8), llama(8, 8, 1)).method, SyncMethod::all_gather);
  EXPECT_EQ(sync_between(llama(0, 8, 1, 8), llama(0, 8, 8)).method, SyncMethod::all_to_all);
}

TEST(Sync, TheSameLayoutOnAnotherMeshIsNotFree) {
  EXPECT_GT(sync_between(llama(0, 8, 2), llama(8, 8, 2)).time.count(), kLlamaBytes / (8 * 50e9));
}

TEST(Sync, UnderLoraMovesOnlyTheAdapters) {
  Call source = llama(0, 8, 1);
  Call destination = llama(8, 8, 1);
  source.shape.lora_rank = destination.shape.lora_rank = 16;
  EXPECT_EQ(demand(source, destination).model, 2 * 32.0 * 16 * (4 * (4096 + 4096) + 3 * (4096 + 11008)));
}

TEST(Sync, MovesAtLeastWhatTheDestinationLacks) {
  Random random(12);
  for (int i = 0; i < 150; ++i) {
    Call source = random_call(random, RpcType::train);
    Call destination = random_call(random, RpcType::generate, source.shape.name);
    source.cluster.pools[0].nodes = destination.cluster.pools[0].nodes = 8;
    const bool apart = random.one_in(2);
    if (apart) destination.execution.mesh = destination.execution.mesh.moved_to(32);
    const ReshardingDemand wanted = demand(source, destination);
    const Seconds time = sync_between(source, destination).time;
    const Pool& pool = source.cluster.pools[0];
    EXPECT_GE(time, pool.device.scale_up_bandwidth.time_for(wanted.device_lacks)) << i;
    if (!apart) continue;
    // The ledger counts the destination's weights by another route.
    Bytes weights;
    for (const StageMemory& stage : destination.cost().stages)
      weights = std::max(weights, stage.held[MemoryKind::weights]);
    EXPECT_NEAR(wanted.device_lacks / weights.real(), 1, 0.01) << i;
    EXPECT_GE(time, (pool.network * destination.execution.mesh.size()).time_for(wanted.model)) << i;
  }
}

}  // namespace
}  // namespace sim::test
