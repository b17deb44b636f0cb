// The commands as a binding calls them: with typed options, and without the program.
#include <fstream>

#include <gmock/gmock.h>

#include "sim/api/analyze.h"
#include "sim/api/check.h"
#include "sim/api/compare.h"
#include "sim/api/run.h"
#include "sim/api/sweep.h"
#include "sim/api/validate.h"

namespace sim::test {
namespace {

using api::Input;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::StartsWith;
using testing::ThrowsMessage;

/// Two RPCs of 2 s and 3 s take turns on one node.
constexpr const char* kTwoTurns = R"(
cluster: {device: h100-80gb, nodes: 1}
workload: {iterations: 4}
models: {judge: {}, pupil: {}}
rpcs:
  first: {type: infer, model: judge}
  second: {type: train, model: pupil, after: first}
placement:
  first: {mesh: "0-7", cost: {time: 2s}}
  second: {mesh: "0-7", cost: {time: 3s, static: 10GiB}}
)";

api::ScenarioInput two_turns(std::vector<std::string> overrides = {}) {
  return {Input::text(kTwoTurns), std::move(overrides)};
}

SweepGrid grid_varying(const std::string& text) { return SweepGrid(std::span(&text, 1)); }

/// Each test has a folder of its own for the files that it writes.
class Api : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "sim-api-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path path(std::string_view name) const { return folder_ / name; }

 private:
  std::filesystem::path folder_;
};

TEST_F(Api, AScenarioIsAPathTextOrATree) {
  std::ofstream(path("job.yaml")) << kTwoTurns;
  const Node tree = Input::text(kTwoTurns).read_document();
  for (const Input& input : {Input::file(path("job.yaml")), Input::text(kTwoTurns), Input::tree(tree)}) {
    const api::RunResult run = api::run({.scenario = {input, {"placement.first.cost.time=4s"}}});
    EXPECT_EQ(run.simulation.result().step, Seconds(7));
    EXPECT_THAT(to_json(run.json()), HasSubstr(R"("makespan_s": 28.0)"));
  }
}

TEST_F(Api, AnOutputNeverReplacesTheScenario) {
  std::ofstream(path("job.yaml")) << kTwoTurns;
  const Input job = Input::file(path("job.yaml"));
  EXPECT_THAT([&] { api::run({.scenario = {job}, .trace = path("job.yaml")}); },
              ThrowsMessage<BadValue>(HasSubstr("would overwrite the input")));
  EXPECT_EQ(job.read_bytes(), kTwoTurns);
}

TEST_F(Api, ATraceHasTheFiguresOfItsRun) {
  api::run({.scenario = two_turns(), .trace = path("job.h5")});
  const Input trace = Input::file(path("job.h5"));
  EXPECT_EQ(api::analyze({trace}).step(), Seconds(5));

  std::vector<std::string> warnings;
  const api::CompareResult result =
      api::compare({.inputs = {trace, Input::text(kTwoTurns)}, .overrides = {"placement.first.cost.time=4s"}},
                   {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no effect on the trace")));
  EXPECT_EQ(result.figures.front().key, "step_s");
  EXPECT_THAT(result.figures.front().values, ElementsAre(Optional(5), Optional(7)));
  ASSERT_EQ(result.differences.size(), 1);
  EXPECT_EQ(result.differences.front().path, "placement.first.cost.time");
}

TEST_F(Api, AnOptionOutOfRangeIsNamed) {
  EXPECT_THAT([] { api::search({.scenario = two_turns(), .method = {.headroom = 5}}); },
              ThrowsMessage<api::BadOption>(StartsWith("headroom: ")));
  EXPECT_THAT([] { api::search({.scenario = two_turns(), .threads = 0}); },
              ThrowsMessage<api::BadOption>(StartsWith("threads: ")));
  EXPECT_THAT([] { api::search({.scenario = two_turns(), .method = {.keep = {"frist"}}}); },
              ThrowsMessage<api::BadOption>(HasSubstr("did you mean 'first'")));
}

TEST_F(Api, ACallWithNoPartialResultThrowsWhenInterrupted) {
  const std::atomic<bool> stop = true;
  EXPECT_THROW(api::check({two_turns()}, {.interrupted = &stop}), api::Interrupted);
  EXPECT_THROW(
      api::validate({.cases = {Input::file(SIM_ROOT "/scenarios/measured/rl.json")}}, {.interrupted = &stop}),
      api::Interrupted);
}

TEST_F(Api, AnInterruptedSweepResumesWithTheSameFigures) {
  std::atomic<bool> stop = false;
  api::SweepOptions options{.scenario = two_turns({"placement.first.cost.time=333333333ns"}),
                            .grid = grid_varying("cluster.nodes=1..20"),
                            .threads = 1,
                            .output = path("rows.csv"),
                            .on_progress = [&](int /*done*/) { stop = true; }};
  const api::SweepResult part = api::sweep(options, {.interrupted = &stop});
  EXPECT_FALSE(part.is_finished());
  EXPECT_FALSE(std::filesystem::exists(path("rows.csv")));

  std::vector<std::string> notes;
  const api::SweepResult resumed =
      api::sweep(options, {.on_note = [&](const std::string& text) { notes.push_back(text); }});
  EXPECT_THAT(notes, ElementsAre(fmt::format("Resumed: {} points were already done", part.rows.size())));
  ASSERT_TRUE(resumed.is_finished());
  EXPECT_EQ(resumed.rows.back().figures.value().devices, 160);
  options.output.reset();
  EXPECT_EQ(to_json(resumed.json()), to_json(api::sweep(options).json()));
}

TEST(Journal, ReadsALineOfVersionOneAndPassesOverADamagedOne) {
  const std::string line = "3 00ff\t0\t20\t0.1\t90000000000\t-4100654080\t8\t1e-05\t\ttoo full\t\t.\n";
  const auto rows = parse_journal(line + "4 00aa\t1\t20\tx\t1\t1\t8\t1\t\t\t\t.\n");
  ASSERT_EQ(rows.size(), 1);
  const PointRow& row = rows.at("3 00ff");
  EXPECT_EQ(row.figures.value().step, Seconds(0.1));
  EXPECT_EQ(row.figures.value().headroom, Bytes(-4100654080));
  EXPECT_EQ(journal_line("3 00ff", row), line);
}

TEST(SweepCell, ANumberMakesTheCellThatItsTextWould) {
  for (const double value : {0.0, 5.0, -5.0, 0.1, 1e-7, 9999999999999998.0, 1e16, 1e300}) {
    const SweepCell read = SweepCell::spelt(fmt::format("{}", value));
    EXPECT_EQ(SweepCell::of(value).text, read.text);
    EXPECT_EQ(SweepCell::of(value).number, read.number) << value;
  }
}

}  // namespace
}  // namespace sim::test
