#include "sim/study/sweep.h"

#include "scenarios/writer.h"
#include "sim/base/parallel.h"
#include "sim/base/text.h"
#include "sim/simulate.h"

namespace sim {
namespace {

/// Each thread replays so many points between two writes of the journal. A searched point takes seconds, and
/// is a batch by itself.
constexpr int kReplaysABatch = 16;

ScenarioFile read_point(const SweepJob& job, int point) {
  std::vector<std::string> overrides(job.overrides.begin(), job.overrides.end());
  const std::vector<std::string> values = job.grid.values_at(point);
  for (std::size_t path = 0; path < values.size(); ++path)
    overrides.push_back(job.grid.paths()[path] + '=' + values[path]);
  if (!job.search) return read_scenario(job.document, overrides);
  ScenarioFile file = read_for_search(job.document, overrides, job.kept);
  check_instance_count(file, most_tasks(file.scenario));
  return file;
}

struct DonePoint {
  int point = 0;
  /// It is the point's number, a space, and the fingerprint of its scenario if that is valid and journaled.
  std::string key;
  PointRow row;
};

/// Finds a point's row in the journal, or else computes it.
class PointRunner {
 public:
  PointRunner(const SweepJob& job, std::string_view earlier, bool is_journaled)
      : job_(job), earlier_(parse_journal(earlier)), is_journaled_(is_journaled) {}

  /// Returns nothing if the sweep is interrupted first.
  std::optional<DonePoint> run(int point, int threads) {
    if (is_interrupted()) return std::nullopt;
    std::string key = fmt::format("{} ", point);
    try {
      const ScenarioFile file = read_point(job_, point);
      if (is_journaled_) key += fingerprint(job_.settings + to_json(write_scenario(file.scenario)));
      if (const auto known = earlier_.find(key); known != earlier_.end()) {
        ++resumed_;
        return DonePoint{point, key, known->second};
      }
      const PointRow row =
          job_.search ? searched_row(job_.search(file.scenario, threads)) : replayed_row(file);
      // A search that was cut short is not the answer.
      if (is_interrupted() && job_.search) return std::nullopt;
      return DonePoint{point, key, row};
    } catch (const InvalidInput& error) {
      return DonePoint{point, key, refused_row(error)};
    }
  }

  bool has(const std::string& key) const { return earlier_.contains(key); }
  int resumed() const { return resumed_; }

 private:
  bool is_interrupted() const { return job_.interrupted != nullptr && *job_.interrupted; }

  const SweepJob& job_;
  std::unordered_map<std::string, PointRow> earlier_;
  bool is_journaled_;
  std::atomic<int> resumed_ = 0;
};

/// Returns the points that all the ranks have done. They travel between processes as journal lines.
std::vector<DonePoint> gather_points(std::vector<std::optional<DonePoint>> own, Ranks& ranks) {
  std::vector<DonePoint> done;
  for (std::optional<DonePoint>& one : own) {
    if (one) done.push_back(std::move(*one));
  }
  if (ranks.size() == 1) return done;
  std::string lines;
  for (const DonePoint& one : done) lines += journal_line(one.key, one.row);
  done.clear();
  for (auto& [key, row] : parse_journal(ranks.concatenate(lines)))
    done.push_back({std::stoi(key), key, std::move(row)});
  return done;
}

/// A reason that no varied value changes is a mistake in the command or the file.
std::optional<ScenarioFile> first_valid_or_common_error(const SweepJob& job, std::span<const PointRow> rows) {
  const auto differs = [&](const PointRow& row) { return row.figures || row.reason != rows.front().reason; };
  if (std::none_of(rows.begin(), rows.end(), differs)) {
    const ScenarioFile file = read_point(job, 0);
    if (!job.search) check_can_simulate(file);
  }
  const auto valid =
      std::find_if(rows.begin(), rows.end(), [](const PointRow& row) { return row.figures.has_value(); });
  if (valid == rows.end()) return std::nullopt;
  return read_point(job, static_cast<int>(valid - rows.begin()));
}

}  // namespace

SweepOutcome run_sweep(const SweepJob& job, Ranks& ranks, Journal* journal) {
  const bool is_journaled = !ranks.concatenate(journal != nullptr ? "yes" : "").empty();
  PointRunner runner(job, ranks.concatenate(journal != nullptr ? journal->earlier() : ""), is_journaled);
  const int points = job.grid.size();
  const int batch = static_cast<int>(ranks.concatenate(std::string(job.threads, '.')).size()) *
                    (job.search ? 1 : kReplaysABatch);
  SweepOutcome outcome;
  for (int first = 0; first < points; first += batch) {
    const int end = std::min(points, first + batch);
    std::vector<std::optional<DonePoint>> own(
        divide_rounding_up(std::max(0, end - first - ranks.rank()), ranks.size()));
    const int count = static_cast<int>(own.size());
    parallel_for(count, job.threads, [&](int index, int /*thread*/) {
      own[index] = runner.run(first + ranks.rank() + index * ranks.size(), std::max(1, job.threads / count));
    });
    const std::vector<DonePoint> done = gather_points(std::move(own), ranks);
    std::string fresh;
    outcome.rows.resize(end);
    for (const auto& [point, key, row] : done) {
      outcome.rows[point] = row;
      // A refused point has no fingerprint, and is quickly refused again.
      if (journal != nullptr && !runner.has(key) && !key.ends_with(' ')) fresh += journal_line(key, row);
    }
    if (journal != nullptr) journal->append(fresh);
    if (std::ssize(done) < end - first) {
      outcome.rows.resize(first);
      return outcome;
    }
    if (job.on_progress) job.on_progress(end);
  }
  outcome.resumed = runner.resumed();
  if (const std::optional<ScenarioFile> valid = first_valid_or_common_error(job, outcome.rows)) {
    outcome.warnings = valid->warnings;
    outcome.caveats = valid->scenario.caveats;
  }
  return outcome;
}

SweepTable sweep_table(const SweepGrid& grid, std::span<const PointRow> rows) {
  SweepTable table{grid.paths()};
  table.columns.insert(table.columns.end(), kPointColumns.begin(), kPointColumns.end());
  table.columns.emplace_back("pareto");
  std::vector<std::size_t> spending_cells;
  for (std::size_t field = 0; field < kSpendingFields.size(); ++field) {
    const auto has_it = [&](const PointRow& row) {
      return row.figures && row.figures->spending.*kSpendingFields[field].second;
    };
    if (std::ranges::none_of(rows, has_it)) continue;
    table.columns.emplace_back(kSpendingFields[field].first);
    spending_cells.push_back(kPointColumns.size() + field);
  }
  const std::vector<bool> front = pareto_front(rows);
  for (int point = 0; point < std::ssize(rows); ++point) {
    std::vector<SweepCell>& cells = table.rows.emplace_back();
    for (const std::string& value : grid.values_at(point)) cells.push_back(SweepCell::spelt(value));
    std::vector<SweepCell> own = point_cells(rows[point]);
    own.resize(kPointColumns.size() + kSpendingFields.size());
    std::move(own.begin(), own.begin() + kPointColumns.size(), std::back_inserter(cells));
    cells.push_back(SweepCell::of(front[point]));
    for (const std::size_t cell : spending_cells) cells.push_back(std::move(own[cell]));
  }
  return table;
}

}  // namespace sim
