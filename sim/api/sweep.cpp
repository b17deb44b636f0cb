#include "sim/api/sweep.h"

#include "sim/api/saved_sweep.h"
#include "sim/base/output_file.h"

namespace sim::api {
namespace {

using SweepEncoder = std::string (*)(const SweepTable&);

SweepEncoder encoder_for(const std::filesystem::path& output) {
  const std::string extension = lower_case(output.extension().string());
  if (extension == ".csv") return sweep_csv;
  if (extension == ".h5") return sweep_hdf5;
  throw BadOption("output", "the name must end in .csv or .h5");
}

std::string name_from_values(const SearchMethod& method) {
  std::string name =
      fmt::format(" {} {} {} {} {} {} {}", method.strategy.value_or(""),
                  method.budget.value_or(Seconds()).count(), method.evaluations.value_or(0), method.seed,
                  fmt::join(method.keep, ","), name_of(method.objective), method.headroom.value_or(-1));
  for (const std::filesystem::path& library : method.plugins) name += ' ' + library.string();
  return name;
}

/// Names all that decides a point's row, apart from its scenario.
std::string journal_settings(const SweepOptions& options) {
  return fmt::format("{} {}{}", version(), options.search.has_value(),
                     options.search_name.value_or(options.search ? name_from_values(*options.search) : ""));
}

void protect_inputs(const SweepOptions& options, const Node& document, const std::filesystem::path& output) {
  options.scenario.input.protect_from(output);
  protect_files_named_in(document, output);
  for (const std::string& assignment : options.scenario.overrides)
    protect_files_named_by(assignment, document, output);
  const SweepGrid& grid = options.grid;
  for (std::size_t path = 0; path < grid.paths().size(); ++path) {
    for (const std::string& value : grid.values_of(path)) {
      if (!is_number(value)) protect_files_named_by(grid.paths()[path] + '=' + value, document, output);
    }
  }
}

}  // namespace

bool SweepResult::any_fits() const {
  return std::any_of(rows.begin(), rows.end(), [](const PointRow& row) { return row.fits; });
}

Node SweepResult::json() const { return sweep_json(table(), grid.paths().size()); }

SweepResult sweep(const SweepOptions& options, const Monitor& monitor) {
  const OutputPath& output = options.output;
  const Input& input = options.scenario.input;
  input.protect_from(output);
  const SweepEncoder encode = output ? encoder_for(*output) : nullptr;
  if (encode == sweep_hdf5 && std::ranges::count(options.grid.paths(), "placement") > 0)
    throw BadOption("output", "an .h5 file cannot hold a second column named placement; use .csv");
  std::optional<Searcher> searcher;
  if (options.search) searcher.emplace(*options.search, output);
  Ranks alone;
  Ranks& ranks = options.ranks != nullptr ? *options.ranks : alone;
  if (ranks.size() > 1 && input.is_standard_input())
    throw BadValue("every rank reads the scenario, so it must be a file");
  const Node document = input.read_document();
  const bool leads = ranks.rank() == 0;
  if (output) {
    protect_inputs(options, document, *output);
    protect_inputs(options, document, Journal::path_for(*output));
    if (leads) check_writable(*output);
  }

  SweepJob job{.document = document,
               .overrides = options.scenario.overrides,
               .grid = options.grid,
               .threads = thread_count(options.threads),
               .settings = journal_settings(options),
               .interrupted = monitor.interrupted,
               .on_progress = leads ? options.on_progress : nullptr};
  if (options.search) {
    job.kept = options.search->keep;
    job.search = [&](const Scenario& scenario, int threads) {
      search::SearchSettings settings = searcher->settings_for(scenario);
      settings.run.threads = threads;
      settings.run.interrupted = monitor.interrupted;
      return search::find_best(scenario, searcher->strategy(), settings);
    };
  }
  if (options.on_start) options.on_start();
  std::optional<Journal> journal;
  if (leads && output) journal.emplace(*output);
  SweepOutcome outcome = run_sweep(job, ranks, journal ? &*journal : nullptr);

  SweepResult result{options.grid, std::move(outcome.rows)};
  if (!leads || !result.is_finished()) return result;
  monitor.warn(outcome.warnings);
  monitor.note_caveats(outcome.caveats);
  if (outcome.resumed > 0) monitor.note(fmt::format("Resumed: {} points were already done", outcome.resumed));
  if (output) {
    write_whole_file(*output, encode(result.table()));
    journal->remove();
  }
  return result;
}

}  // namespace sim::api
