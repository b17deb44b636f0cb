#pragma once

#include "analysis/sweep_table.h"
#include "sim/study/grid.h"
#include "sim/study/journal.h"
#include "sim/study/ranks.h"

namespace sim {

struct SweepJob {
  const Node& document;
  std::span<const std::string> overrides;
  const SweepGrid& grid;
  int threads = 1;
  /// Searches a point with so many threads. If empty, points are replayed.
  std::function<search::Answer(const Scenario&, int threads)> search;
  std::span<const std::string> kept;
  std::string settings;  ///< Whatever else decides a row: the program's version, and the flags of a search.
  const std::atomic<bool>* interrupted = nullptr;
  std::function<void(int done)> on_progress;
};

struct SweepOutcome {
  std::vector<PointRow> rows;        ///< By point; fewer than the grid has if it was interrupted.
  int resumed = 0;                   ///< Of this rank's points, those that the journal had.
  std::vector<Diagnostic> warnings;  ///< Of the first point that is valid.
  std::vector<std::string> caveats;
};

/// Only rank 0 has a journal, if any does. Throws InvalidInput if every point is refused for one reason.
SweepOutcome run_sweep(const SweepJob& job, Ranks& ranks, Journal* journal);

SweepTable sweep_table(const SweepGrid& grid, std::span<const PointRow> rows);

}  // namespace sim
