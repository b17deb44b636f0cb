#include "sim/api/sweep.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/interrupt.h"
#include "sim/cli/launcher.h"
#include "sim/cli/options.h"
#include "sim/cli/search_flags.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

/// Of a larger sweep that is written to a file, only the front is printed.
constexpr int kMostRowsPrinted = 60;
constexpr std::size_t kLongestReason = 100;

struct SpendingColumn {
  std::string_view heading;
  std::optional<double> Spending::*figure;
  std::string (*text)(double);
};

constexpr auto kSpendingColumns =
    std::to_array<SpendingColumn>({{">cost", &Spending::cost_per_step, money_text},
                                   {">whole run", &Spending::total_seconds, hours_text},
                                   {">its cost", &Spending::total_cost, money_text}});

/// Gives those that any row has.
std::vector<const SpendingColumn*> spending_columns(std::span<const PointRow> rows) {
  std::vector<const SpendingColumn*> columns;
  for (const SpendingColumn& column : kSpendingColumns) {
    const auto has_it = [&](const PointRow& row) {
      return row.figures && row.figures->spending.*column.figure;
    };
    if (std::ranges::any_of(rows, has_it)) columns.push_back(&column);
  }
  return columns;
}

void print_rows(const SweepGrid& grid, std::span<const PointRow> rows, bool only_front,
                const Console& console) {
  std::vector<std::string> headings = grid.paths();
  const std::vector<const SpendingColumn*> spending = spending_columns(rows);
  headings.insert(headings.end(), {">GPUs", ">step", ">GPU-hours"});
  for (const SpendingColumn* column : spending) headings.emplace_back(column->heading);
  headings.insert(headings.end(), {">to spare", " ", " "});
  TextTable table(headings);
  const std::vector<bool> front = pareto_front(rows);
  for (int point = 0; point < std::ssize(rows); ++point) {
    const PointRow& row = rows[point];
    if (only_front && !front[point]) continue;
    std::vector<std::string> cells = grid.values_at(point);
    if (const std::optional<PointFigures>& figures = row.figures) {
      cells.insert(cells.end(), {std::to_string(figures->devices), rounded_text(figures->step),
                                 fmt::format("{:.3g}", figures->gpu_hours)});
      for (const SpendingColumn* column : spending) {
        const std::optional<double>& figure = figures->spending.*column->figure;
        cells.push_back(figure ? column->text(*figure) : "");
      }
      cells.push_back(row.fits ? rounded_text(figures->headroom) : "does not fit");
    }
    cells.resize(headings.size() - 2);
    cells.insert(cells.end(),
                 {front[point] ? "*" : "", shortened(row.fits ? row.placement : row.reason, kLongestReason)});
    table.add(std::move(cells), front[point] ? Tone::strong : (row.fits ? Tone::plain : Tone::faint));
  }
  table.print(console);
  const auto fitting = std::count_if(rows.begin(), rows.end(), [](const PointRow& row) { return row.fits; });
  console.line("\n{} of {} points fit. * marks the Pareto front of step time against {}{}",
               with_separators(fitting), with_separators(std::ssize(rows)),
               are_all_priced(rows) ? "cost" : "GPU-hours",
               only_front ? "; the file has the other points" : "");
}

/// Returns the flags that decide what a search finds, as they were typed.
std::string search_flags_text(const Arguments& arguments) {
  std::string text;
  for (const Flag& flag : search_flags()) {
    if (arguments.has(flag.name) && !arguments.has("search"))
      throw BadValue("--{} goes only with --search", flag.name);
    text += fmt::format(" {}={}", flag.name, fmt::join(arguments.all(flag.name), ","));
  }
  return text;
}

SweepGrid grid_of(const Arguments& arguments) {
  try {
    return SweepGrid(arguments.all("vary"));
  } catch (const BadValue& error) {
    throw BadValue("--vary: {}", error.what());
  }
}

ExitCode sweep(const Arguments& arguments, const Console& console) {
  api::SweepOptions options{.scenario = scenario_of(arguments),
                            .grid = grid_of(arguments),
                            .threads = arguments.count("threads"),
                            .output = arguments.text("output"),
                            .search_name = search_flags_text(arguments),
                            .on_start = catch_interrupt};
  if (arguments.has("search")) options.search = search_method(arguments);
  const int points = options.grid.size();
  options.on_progress = [&](int done) {
    console.progress(fmt::format("{} of {} points", with_separators(done), with_separators(points)));
  };
  const std::unique_ptr<Ranks> ranks = join_ranks();
  options.ranks = ranks.get();

  const api::SweepResult result = api::sweep(options, monitor_on(console));
  if (ranks->rank() != 0) return ExitCode::done;
  console.progress("");
  if (!result.is_finished()) {
    console.note(
        fmt::format("Interrupted after {} of {} points. {}", result.rows.size(), points,
                    options.output ? "The same command resumes" : "With --output, a sweep can resume"));
    return ExitCode::could_not_finish;
  }
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    print_rows(result.grid, result.rows, options.output && points > kMostRowsPrinted, console);
  }
  return verdict(result.any_fits());
}

}  // namespace

Command sweep_command() {
  std::vector<Flag> flags = search_flags();
  flags.insert(
      flags.begin(),
      {{"vary", "PATH=A,B",
        "values, or a range such as 1..8, 0.5..0.9:0.1 or 4..64:x2; A=1,2;B=3,4 move together; repeatable",
        true},
       kSetFlag,
       kJsonFlag,
       {"output", "FILE", "write the rows as .csv or .h5; an interrupted sweep then resumes"},
       kThreadsFlag,
       {"search", "", "search each point's placement, with the flags below"}});
  return {"sweep",
          "FILE",
          "a grid of what-ifs",
          "sim sweep grpo.yaml --vary cluster.nodes=2..16:x2 --output nodes.csv",
          flags,
          sweep};
}

}  // namespace sim::cli
