#pragma once

#include "sim/api/search.h"
#include "sim/study/sweep.h"

namespace sim::api {

struct SweepOptions {
  ScenarioInput scenario;
  SweepGrid grid;
  std::optional<SearchMethod> search;   ///< Without it, each point is replayed as it is placed.
  std::optional<std::int64_t> threads;  ///< The default is all cores.
  /// The name ends in .csv or .h5. A journal beside it lets an interrupted sweep resume.
  OutputPath output;
  /// A journal's points are reused only under the same name for `search`. The default is made from its
  /// values. The program gives its flags as they were typed, because its saved journals were named so.
  std::optional<std::string> search_name;
  Ranks* ranks = nullptr;  ///< These processes share the points. The default is this one alone.
  /// It is called when the scenario has been read, and the first point begins.
  std::function<void()> on_start;
  std::function<void(int points_done)> on_progress;
};

struct SweepResult {
  SweepGrid grid;
  std::vector<PointRow> rows;  ///< They are in the order of the grid's points.

  /// A sweep that was interrupted has fewer rows than points, and has not written its output.
  bool is_finished() const { return std::ssize(rows) == grid.size(); }
  bool any_fits() const;
  SweepTable table() const { return sweep_table(grid, rows); }
  Node json() const;
};

/// Replays or searches every point of a grid. Of several ranks, each gets all the rows, but only the first
/// reports anything and writes the output.
SweepResult sweep(const SweepOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
