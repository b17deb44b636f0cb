#include "sim/study/point.h"

#include "sim/base/document/overrides.h"
#include "sim/base/text.h"
#include "sim/simulate.h"

namespace sim {
namespace {

PointRow row_of(const Scenario& scenario, const Result& result) {
  return {.fits = result.fits(),
          .figures = PointFigures{.makespan = result.makespan,
                                  .step = result.step,
                                  .peak = result.peak(),
                                  .headroom = result.tightest().headroom(),
                                  .devices = scenario.cluster.devices(),
                                  .gpu_hours = result.gpu_hours,
                                  .tokens_per_gpu_second = result.tokens_per_gpu_second,
                                  .spending = spending_of(scenario, result.step)},
          .reason = result.fits() ? "" : printable(result.problems.front().message)};
}

/// kPointColumns has `fits`, then so many figures, then the two texts.
constexpr std::size_t kFigureColumns = kPointColumns.size() - 3;

std::vector<SweepCell> figure_cells(const PointFigures& figures) {
  return {SweepCell::of(figures.makespan.count()),
          SweepCell::of(figures.step.count()),
          SweepCell::of(figures.peak.count()),
          SweepCell::of(figures.headroom.count()),
          SweepCell::of(std::int64_t{figures.devices}),
          SweepCell::of(figures.gpu_hours),
          figures.tokens_per_gpu_second > 0 ? SweepCell::of(figures.tokens_per_gpu_second) : SweepCell()};
}

std::optional<PointFigures> figures_in(std::span<const SweepCell> cells) {
  const auto whole = [&](std::size_t column) { return std::get_if<std::int64_t>(&cells[column].number); };
  const std::optional<double> makespan = cells[0].real();
  const std::optional<double> step = cells[1].real();
  const std::int64_t* peak = whole(2);
  const std::int64_t* headroom = whole(3);
  const std::int64_t* devices = whole(4);
  const std::optional<double> gpu_hours = cells[5].real();
  if (!makespan || !step || peak == nullptr || headroom == nullptr || devices == nullptr || !gpu_hours)
    return std::nullopt;
  return PointFigures{Seconds(*makespan),
                      Seconds(*step),
                      Bytes(*peak),
                      Bytes(*headroom),
                      static_cast<int>(*devices),
                      *gpu_hours,
                      cells[6].real().value_or(0)};
}

}  // namespace

std::vector<SweepCell> point_cells(const PointRow& row) {
  std::vector<SweepCell> cells =
      row.figures ? figure_cells(*row.figures) : std::vector<SweepCell>(kFigureColumns);
  cells.insert(cells.begin(), SweepCell::of(row.fits));
  cells.insert(cells.end(), {{row.reason}, {row.placement}});
  if (!row.figures || row.figures->spending == Spending()) return cells;
  for (const auto& [name, member] : kSpendingFields) {
    const std::optional<double>& figure = row.figures->spending.*member;
    cells.push_back(figure ? SweepCell::of(*figure) : SweepCell());
  }
  return cells;
}

std::optional<PointRow> point_in(std::span<const SweepCell> cells) {
  const std::span<const SweepCell> spending = cells.subspan(std::min(cells.size(), kPointColumns.size()));
  if (cells.size() != kPointColumns.size() && spending.size() != kSpendingFields.size()) return std::nullopt;
  PointRow row{.fits = cells.front().real() == 1,
               .figures = figures_in(cells.subspan(1, kFigureColumns)),
               .reason = cells[kFigureColumns + 1].text,
               .placement = cells[kFigureColumns + 2].text};
  for (std::size_t field = 0; field < spending.size() && row.figures; ++field)
    row.figures->spending.*kSpendingFields[field].second = spending[field].real();
  const bool should_have_figures = row.fits || !cells[1].text.empty();
  if (should_have_figures && !row.figures) return std::nullopt;
  return row;
}

PointRow refused_row(const InvalidInput& error) {
  const Diagnostic& first = error.errors().front();
  return {.reason = printable(first.path.empty() ? first.message : first.path + ": " + first.message)};
}

PointRow replayed_row(const ScenarioFile& file) { return row_of(file.scenario, simulate(file)); }

PointRow searched_row(const search::Answer& answer) {
  if (answer.plans.empty()) {
    PointRow row{.reason = answer.status == search::Status::infeasible ? "no plan fits"
                                                                       : "no plan that fits was found"};
    if (answer.nearest && !answer.nearest->result.fits())
      row.reason += "; in the nearest, " + printable(answer.nearest->result.problems.front().message);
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
  row.placement = printable(fmt::format("{}", fmt::join(entries, "; ")));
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
  return read_scenario(std::move(loosened), {}, Placements::searched, IllegalLayouts::warn);
}

bool are_all_priced(std::span<const PointRow> rows) {
  const auto is_priced = [](const PointRow& row) {
    return row.figures && row.figures->spending.cost_per_step;
  };
  return std::ranges::any_of(rows, is_priced) &&
         std::ranges::all_of(rows, [&](const PointRow& row) { return !row.figures || is_priced(row); });
}

std::vector<bool> pareto_front(std::span<const PointRow> rows) {
  const bool is_in_money = are_all_priced(rows);
  std::vector<std::tuple<double, double, std::size_t>> by_speed;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::optional<PointFigures>& figures = rows[row].figures;
    if (rows[row].fits && figures)
      by_speed.emplace_back(figures->step.count(),
                            is_in_money ? figures->spending.cost_per_step.value() : figures->gpu_hours, row);
  }
  std::sort(by_speed.begin(), by_speed.end());
  std::vector<bool> front(rows.size());
  std::pair last(0.0, std::numeric_limits<double>::infinity());
  for (const auto& [step, cost, row] : by_speed) {
    front[row] = cost < last.second || last == std::pair(step, cost);
    if (front[row]) last = {step, cost};
  }
  return front;
}

}  // namespace sim
