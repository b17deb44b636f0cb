// One point of a sweep.
#pragma once

#include <array>
#include <functional>

#include "scenarios/reader.h"
#include "sim/search/answer.h"

namespace sim {

/// The columns that follow the varied paths. `pareto` comes after them.
inline constexpr auto kPointColumns = std::to_array<std::string_view>(
    {"fits", "makespan_s", "step_s", "peak_bytes", "headroom_bytes", "devices", "gpu_hours_per_step",
     "tokens_per_s_per_gpu", "reason", "placement"});

/// A cell for each of kPointColumns. A figure that the point does not have is empty.
struct PointRow {
  std::vector<std::string> cells = std::vector<std::string>(kPointColumns.size());

  std::string& operator[](std::string_view column) { return cells[index_of(column)]; }
  const std::string& operator[](std::string_view column) const { return cells[index_of(column)]; }
  double figure(std::string_view column) const { return std::strtod((*this)[column].c_str(), nullptr); }
  bool fits() const { return (*this)["fits"] == "1"; }
  bool has_figures() const { return !(*this)["step_s"].empty(); }

 private:
  static std::size_t index_of(std::string_view column) {
    return std::find(kPointColumns.begin(), kPointColumns.end(), column) - kPointColumns.begin();
  }
};

PointRow refused_row(const InvalidInput& error);
/// Throws InvalidInput.
PointRow replayed_row(const ScenarioFile& file);
PointRow searched_row(const search::Answer& answer);

/// As read_scenario. If the cluster or the workload makes a layout illegal that a search will replace anyway,
/// and nothing is `kept`, the RPCs without a given cost lose their layouts and keep their other settings.
ScenarioFile read_for_search(const Node& document, std::span<const std::string> overrides,
                             std::span<const std::string> kept);

/// By row: whether it fits, and no other that fits is as fast and as cheap in GPU-hours while better in one.
std::vector<bool> pareto_front(std::span<const PointRow> rows);

}  // namespace sim
