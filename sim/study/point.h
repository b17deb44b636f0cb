// One point of a sweep.
#pragma once

#include <array>

#include "analysis/sweep_table.h"
#include "scenarios/reader.h"
#include "sim/plan/money.h"
#include "sim/search/answer.h"

namespace sim {

/// The columns that follow the varied paths. `pareto` comes after them, and then those of kSpendingFields
/// that any point has.
inline constexpr auto kPointColumns = std::to_array<std::string_view>(
    {"fits", "makespan_s", "step_s", "peak_bytes", "headroom_bytes", "devices", "gpu_hours_per_step",
     "tokens_per_s_per_gpu", "reason", "placement"});

struct PointFigures {
  Seconds makespan{};
  Seconds step{};
  Bytes peak;
  Bytes headroom;
  int devices = 0;
  double gpu_hours = 0;
  double tokens_per_gpu_second = 0;  ///< It is 0 if the workload is not given.
  Spending spending;
};

struct PointRow {
  bool fits = false;
  std::optional<PointFigures>
      figures;            ///< A point has none if it is illegal, or if its search found no plan.
  std::string reason;     ///< It says why the point does not fit.
  std::string placement;  ///< It describes the plan that a search found.
};

/// Returns a cell for each of kPointColumns, and then for each of kSpendingFields if the row has any.
std::vector<SweepCell> point_cells(const PointRow& row);
/// Undoes point_cells. It returns nothing if the cells are not those of a row.
std::optional<PointRow> point_in(std::span<const SweepCell> cells);

PointRow refused_row(const InvalidInput& error);
/// Throws InvalidInput.
PointRow replayed_row(const ScenarioFile& file);
PointRow searched_row(const search::Answer& answer);

/// Reads as read_scenario does. If the cluster or the workload makes a layout illegal that a search will
/// replace anyway, and nothing is `kept`, the RPCs without a given cost lose their layouts and keep their
/// other settings.
ScenarioFile read_for_search(const Node& document, std::span<const std::string> overrides,
                             std::span<const std::string> kept);

/// Says whether the rows are compared in money, since all that have figures have a price.
bool are_all_priced(std::span<const PointRow> rows);
/// A row is on the front if it fits, and no other that fits is as fast and as cheap while better in one.
/// Without prices, cheap means few GPU-hours.
std::vector<bool> pareto_front(std::span<const PointRow> rows);

}  // namespace sim
