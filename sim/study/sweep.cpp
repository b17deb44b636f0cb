#include "sim/study/sweep.h"

#include "scenarios/writer.h"
#include "sim/base/parallel.h"
#include "sim/base/text.h"
#include "sim/plan/replay.h"

namespace sim {
namespace {

/// For each thread, between two writes of the journal. A searched point takes seconds, and is a batch by
/// itself.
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

/// Journal lines whose keys begin with the point's number and a space.
class PointRunner {
 public:
  PointRunner(const SweepJob& job, std::string_view earlier, bool is_journaled)
      : job_(job), earlier_(parse_journal(earlier)), is_journaled_(is_journaled) {}

  std::string line_of(int point, int threads) {
    std::string key = fmt::format("{} ", point);
    try {
      const ScenarioFile file = read_point(job_, point);
      if (is_journaled_) key += fingerprint(job_.settings + to_json(write_scenario(file.scenario)));
      if (const auto known = earlier_.find(key); known != earlier_.end()) {
        ++resumed_;
        return journal_line(key, known->second);
      }
      const PointRow row =
          job_.search ? searched_row(job_.search(file.scenario, threads)) : replayed_row(file);
      // A search that was cut short is not the answer.
      return is_interrupted() && job_.search ? "" : journal_line(key, row);
    } catch (const InvalidInput& error) {
      return journal_line(key, refused_row(error));
    }
  }

  bool is_interrupted() const { return job_.interrupted != nullptr && *job_.interrupted; }
  bool has(const std::string& key) const { return earlier_.contains(key); }
  int resumed() const { return resumed_; }

 private:
  const SweepJob& job_;
  std::unordered_map<std::string, PointRow> earlier_;
  bool is_journaled_;
  std::atomic<int> resumed_ = 0;
};

/// A reason that no varied value changes is a mistake in the command or the file.
std::vector<Diagnostic> warnings_or_common_error(const SweepJob& job, std::span<const PointRow> rows) {
  const auto differs = [&](const PointRow& row) {
    return row.has_figures() || row["reason"] != rows.front()["reason"];
  };
  if (std::none_of(rows.begin(), rows.end(), differs)) {
    const ScenarioFile file = read_point(job, 0);
    if (!job.search) const Replay throws_again(file);
  }
  const auto valid =
      std::find_if(rows.begin(), rows.end(), [](const PointRow& row) { return row.has_figures(); });
  return valid == rows.end() ? std::vector<Diagnostic>()
                             : read_point(job, static_cast<int>(valid - rows.begin())).warnings;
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
    std::vector<std::string> own(divide_rounding_up(std::max(0, end - first - ranks.rank()), ranks.size()));
    const int count = static_cast<int>(own.size());
    parallel_for(count, job.threads, [&](int index, int /*thread*/) {
      if (!runner.is_interrupted())
        own[index] =
            runner.line_of(first + ranks.rank() + index * ranks.size(), std::max(1, job.threads / count));
    });
    const auto done = parse_journal(ranks.concatenate(fmt::format("{}", fmt::join(own, ""))));
    std::string fresh;
    outcome.rows.resize(end);
    for (const auto& [key, row] : done) {
      outcome.rows[std::stoi(key)] = row;
      // A refused point has no fingerprint, and is quickly refused again.
      if (!runner.has(key) && !key.ends_with(' ')) fresh += journal_line(key, row);
    }
    if (journal != nullptr) journal->append(fresh);
    if (std::ssize(done) < end - first) {
      outcome.rows.resize(first);
      return outcome;
    }
    if (job.on_progress) job.on_progress(end);
  }
  outcome.resumed = runner.resumed();
  outcome.warnings = warnings_or_common_error(job, outcome.rows);
  return outcome;
}

SweepTable sweep_table(const SweepGrid& grid, std::span<const PointRow> rows) {
  SweepTable table{grid.paths()};
  table.columns.insert(table.columns.end(), kPointColumns.begin(), kPointColumns.end());
  table.columns.emplace_back("pareto");
  const std::vector<bool> front = pareto_front(rows);
  for (int point = 0; point < std::ssize(rows); ++point) {
    std::vector<std::string>& cells = table.rows.emplace_back(grid.values_at(point));
    cells.insert(cells.end(), rows[point].cells.begin(), rows[point].cells.end());
    cells.emplace_back(front[point] ? "1" : "0");
  }
  return table;
}

}  // namespace sim
