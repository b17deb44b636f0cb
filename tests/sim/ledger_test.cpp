// How estimated costs refine a ledger.
#include <gmock/gmock.h>

#include "sim/plan/replay.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

/// The colocated GRPO example. Its tasks are generate, old_log_prob, ref_log_prob, train and the sync.
class Colocated {
 public:
  static constexpr int kGenerate = 0;
  static constexpr int kOldLogProb = 1;
  static constexpr int kTrain = 3;
  static constexpr int kSync = 4;

  explicit Colocated(const std::vector<std::string>& overrides = {})
      : file_(example("grpo-7b", overrides)), replay_(file_), result_(evaluate(replay_.evaluator())) {}

  const Result& result() const { return result_; }
  Bytes held(int task, int owner, MemoryKind kind) const {
    const OverlapGroup& group = result_.groups.front();
    Bytes bytes;
    for (const Holdings& holdings : {group.resident, group.added[task].second}) {
      for (const Holding& holding : holdings)
        bytes += holding.rpc == owner && holding.kind == kind ? holding.bytes : Bytes();
    }
    return bytes;
  }
  bool holds(int task, int owner, MemoryKind kind) const { return held(task, owner, kind) > Bytes(); }

 private:
  ScenarioFile file_;
  Replay replay_;
  Result result_;
};

using C = Colocated;

TEST(Ledger, ASleepingEngineHasItsPoolOnlyWhileItGenerates) {
  const Colocated job;
  EXPECT_TRUE(job.holds(C::kGenerate, C::kGenerate, MemoryKind::kv_cache));
  EXPECT_FALSE(job.holds(C::kTrain, C::kGenerate, MemoryKind::weights));
  EXPECT_TRUE(job.holds(C::kSync, C::kGenerate, MemoryKind::weights));
  EXPECT_TRUE(job.holds(C::kSync, C::kGenerate, MemoryKind::buffers));
  EXPECT_FALSE(job.holds(C::kSync, C::kGenerate, MemoryKind::kv_cache));
  EXPECT_TRUE(
      Colocated({"placement.generate.offload=false"}).holds(C::kTrain, C::kGenerate, MemoryKind::kv_cache));
}

TEST(Ledger, ASleepingEngineKeepsItsWeightsUntilItsLastReader) {
  EXPECT_TRUE(Colocated({"rpcs.generate.staleness=1"}).holds(C::kTrain, C::kGenerate, MemoryKind::weights));
  EXPECT_TRUE(
      Colocated({"rpcs.old_log_prob.after=[]"}).holds(C::kOldLogProb, C::kGenerate, MemoryKind::weights));
}

TEST(Ledger, WeightsAreParkedOnTheHostOnlyIfNoSyncBringsThemBackOrTheFrameworkKeepsThem) {
  const auto with = [](std::string more) {
    return std::vector<std::string>{"placement.ref_log_prob.offload=false",
                                    "placement.generate.backend=sglang", "framework=none",
                                    "calibration.backend.process_memory=0", std::move(more)};
  };
  EXPECT_EQ(Colocated(with("name=synced")).result().host_peak, Bytes());
  const Colocated lora(with("models.actor.lora_rank=16"));
  EXPECT_EQ(lora.result().host_peak.count(),
            8 * lora.held(C::kGenerate, C::kGenerate, MemoryKind::weights).count());
  EXPECT_GT(lora.result().rpcs[C::kGenerate].parts[TimePart::loading], Seconds());
  EXPECT_EQ(Colocated({"software.verl=0.6"}).result().rpcs[C::kGenerate].parts[TimePart::loading], Seconds());
  EXPECT_GT(Colocated({"software.verl=0.5"}).result().rpcs[C::kGenerate].parts[TimePart::loading], Seconds());
}

TEST(Ledger, AnInferRpcOrASyncLoadsOnlyTheWeightsOfAMaster) {
  const Colocated job({"placement.train.offload=true", "calibration.framework.cleanup_overhead=0"});
  for (const int task : {C::kOldLogProb, C::kSync}) {
    EXPECT_TRUE(job.holds(task, C::kTrain, MemoryKind::weights));
    EXPECT_FALSE(job.holds(task, C::kTrain, MemoryKind::optimizer));
  }
  EXPECT_FALSE(job.holds(C::kGenerate, C::kTrain, MemoryKind::weights));
  EXPECT_EQ(job.held(C::kTrain, C::kTrain, MemoryKind::optimizer),
            Colocated().held(C::kTrain, C::kTrain, MemoryKind::optimizer));
  // FSDP's Adam state is twice its fp32 weights.
  const auto loading = [&](int rpc) { return job.result().rpcs[rpc].parts[TimePart::loading]; };
  EXPECT_NEAR(loading(C::kTrain) / loading(C::kOldLogProb), 3, 1e-6);
  EXPECT_GT(job.result().rpcs[C::kGenerate].sync, Colocated().result().rpcs[C::kGenerate].sync);
}

TEST(Ledger, EachKindOfStateThatIsOffloadedCostsOneCleanUp) {
  const Colocated free({"placement.train.offload=true", "calibration.framework.cleanup_overhead=0"});
  const Colocated slow({"placement.train.offload=true", "calibration.framework.cleanup_overhead=1s"});
  for (const auto& [rpc, kinds] : {std::pair(C::kOldLogProb, 1), {C::kTrain, 2}}) {
    const auto loading = [index = rpc](const Colocated& job) {
      return job.result().rpcs[index].parts[TimePart::loading];
    };
    EXPECT_NEAR((loading(slow) - loading(free)).count(), kinds, 1e-6);
  }
}

TEST(Ledger, AListOffloadsOnlyWhatItNames) {
  const Colocated job({"placement.train.offload=[optimizer]", "placement.old_log_prob.offload=[optimizer]"});
  EXPECT_TRUE(job.holds(C::kGenerate, C::kTrain, MemoryKind::weights));
  EXPECT_FALSE(job.holds(C::kGenerate, C::kTrain, MemoryKind::optimizer));
}

TEST(Ledger, EachPipelineStageIsAGroup) {
  const Colocated job({"placement.train={mesh: all, pp: 4, micro_tokens: 16384}"});
  ASSERT_EQ(job.result().groups.size(), 4);
  EXPECT_EQ(job.result().groups[1].devices.to_string(), "4-7");
}

TEST(Ledger, AMarginWithinTheModelsErrorIsTooCloseToCall) {
  const Colocated roomy;
  EXPECT_FALSE(roomy.result().too_close_to_call());
  const std::string small_cache = "placement.generate.memory_fraction=0.4";
  const double peak = Colocated({small_cache}).result().peak().real();
  for (const double share : {0.97, 1.03}) {
    const Colocated tight({small_cache, fmt::format("cluster.device.memory={:.0f}B", peak / share)});
    EXPECT_TRUE(tight.result().too_close_to_call());
    EXPECT_EQ(tight.result().fits(), share < 1);
  }
}

}  // namespace
}  // namespace sim::test
