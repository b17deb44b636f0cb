#include "sim/study/point.h"

#include <numeric>

#include "sim/base/document/overrides.h"
#include "sim/base/text.h"
#include "sim/plan/replay.h"

namespace sim {
namespace {

PointRow row_of(const Scenario& scenario, const Result& result) {
  PointRow row;
  const auto set = [&](std::string_view column, auto value) { row[column] = fmt::format("{}", value); };
  set("fits", static_cast<int>(result.fits()));
  set("makespan_s", Seconds(result.makespan).count());
  set("step_s", result.step.count());
  set("peak_bytes", result.peak().count());
  set("headroom_bytes", result.tightest().headroom().count());
  set("devices", scenario.cluster.devices());
  set("gpu_hours_per_step", result.gpu_hours);
  if (result.tokens_per_gpu_second > 0) set("tokens_per_s_per_gpu", result.tokens_per_gpu_second);
  if (!result.fits()) row["reason"] = printable(result.problems.front().message);
  return row;
}

}  // namespace

PointRow refused_row(const InvalidInput& error) {
  const Diagnostic& first = error.errors().front();
  PointRow row;
  row["fits"] = "0";
  row["reason"] = printable(first.path.empty() ? first.message : first.path + ": " + first.message);
  return row;
}

PointRow replayed_row(const ScenarioFile& file) {
  Replay replay(file);
  return row_of(file.scenario, evaluate(replay.evaluator()));
}

PointRow searched_row(const search::Answer& answer) {
  if (answer.plans.empty()) {
    PointRow row;
    row["fits"] = "0";
    row["reason"] =
        answer.status == search::Status::infeasible ? "no plan fits" : "no plan that fits was found";
    if (answer.nearest && !answer.nearest->result.fits())
      row["reason"] += "; in the nearest, " + printable(answer.nearest->result.problems.front().message);
    return row;
  }
  const search::Proposal& best = answer.plans.front();
  std::vector<std::string> entries;
  for (const Rpc& rpc : best.scenario.rpcs) {
    if (rpc.placement)
      entries.push_back(fmt::format("{} on {}: {}", rpc.name, rpc.placement->mesh.to_string(),
                                    layout_text(*rpc.placement)));
  }
  PointRow row = row_of(best.scenario, best.result);
  row["placement"] = printable(fmt::format("{}", fmt::join(entries, "; ")));
  return row;
}

ScenarioFile read_for_search(const Node& document, std::span<const std::string> overrides,
                             std::span<const std::string> kept) {
  try {
    return read_scenario(document, overrides, Placements::searched);
  } catch (const InvalidInput& error) {
    const auto is_about_placement = [](const Diagnostic& one) { return one.path.starts_with("placement."); };
    const auto sets_placement = [](const std::string& assignment) {
      return assignment.starts_with("placement");
    };
    if (!std::all_of(error.errors().begin(), error.errors().end(), is_about_placement) || !kept.empty() ||
        std::any_of(overrides.begin(), overrides.end(), sets_placement))
      throw;
  }
  Node loosened = document;
  for (const std::string& assignment : overrides) apply_override(loosened, assignment);
  Node* placement = loosened.find("placement");
  for (std::size_t index = 0; placement != nullptr && index < placement->entries.size(); ++index) {
    Node& entry = placement->entries[index].value;
    if (!entry.is_map() || entry.find("cost") != nullptr) continue;
    for (const std::string_view key : {"tp", "pp", "cp", "dp", "vpp", "ep", "etp", "stage_layers",
                                       "shard_size", "micro_tokens", "max_model_len"})
      entry.erase(key);
    // Whatever the batch, one device is a legal mesh.
    entry.set("mesh", Node::text("0")).position = entry.position;
  }
  return read_scenario(std::move(loosened), {}, Placements::searched);
}

std::vector<bool> pareto_front(std::span<const PointRow> rows) {
  std::vector<std::tuple<double, double, std::size_t>> by_speed;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].fits())
      by_speed.emplace_back(rows[row].figure("step_s"), rows[row].figure("gpu_hours_per_step"), row);
  }
  std::sort(by_speed.begin(), by_speed.end());
  std::vector<bool> front(rows.size());
  std::pair last(0.0, std::numeric_limits<double>::infinity());
  for (const auto& [step, hours, row] : by_speed) {
    front[row] = hours < last.second || last == std::pair(step, hours);
    if (front[row]) last = {step, hours};
  }
  return front;
}

}  // namespace sim
