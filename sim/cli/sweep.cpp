#include "sim/study/sweep.h"

#include "sim/base/output_file.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/files.h"
#include "sim/cli/interrupt.h"
#include "sim/cli/launcher.h"
#include "sim/cli/search_flags.h"
#include "sim/cli/text_table.h"
#include "sim/plan/result_json.h"

namespace sim::cli {
namespace {

/// Of a larger sweep that is written to a file, only the front is printed.
constexpr int kMostRowsPrinted = 60;
constexpr std::size_t kLongestReason = 100;

void print_rows(const SweepGrid& grid, std::span<const PointRow> rows, bool only_front,
                const Console& console) {
  std::vector<std::string> headings = grid.paths();
  headings.insert(headings.end(), {">GPUs", ">step", ">GPU-hours", ">to spare", " ", " "});
  TextTable table(headings);
  const std::vector<bool> front = pareto_front(rows);
  for (int point = 0; point < std::ssize(rows); ++point) {
    const PointRow& row = rows[point];
    if (only_front && !front[point]) continue;
    std::vector<std::string> cells = grid.values_at(point);
    if (row.has_figures()) {
      cells.insert(cells.end(), {row["devices"], rounded_text(Seconds(row.figure("step_s"))),
                                 fmt::format("{:.3g}", row.figure("gpu_hours_per_step")),
                                 row.fits() ? rounded_text(Bytes::nearest(row.figure("headroom_bytes")))
                                            : "does not fit"});
    }
    cells.resize(headings.size() - 2);
    cells.insert(cells.end(), {front[point] ? "*" : "",
                               shortened(row.fits() ? row["placement"] : row["reason"], kLongestReason)});
    table.add(std::move(cells), front[point] ? Tone::strong : (row.fits() ? Tone::plain : Tone::faint));
  }
  table.print(console);
  const auto fitting =
      std::count_if(rows.begin(), rows.end(), [](const PointRow& row) { return row.fits(); });
  console.line("\n{} of {} points fit. * marks the Pareto front of step time against GPU-hours{}",
               with_separators(fitting), with_separators(std::ssize(rows)),
               only_front ? "; the file has the other points" : "");
}

Node sweep_json(const SweepTable& table, std::size_t varied) {
  const auto value_of = [](const std::string& cell) {
    if (cell.empty()) return Node();
    if (!is_number(cell)) return Node::text(cell);
    return cell.size() < 19 && cell.find_first_of(".eE") == std::string::npos
               ? Node::integer(std::stoll(cell))
               : Node::real(std::strtod(cell.c_str(), nullptr));
  };
  Node points = Node::list();
  for (const std::vector<std::string>& row : table.rows) {
    Node& point = points.items.emplace_back(Node::map({{"values", Node::map()}}));
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string& name = table.columns[column];
      (column < varied ? *point.find("values") : point)
          .set(name, name == "fits" || name == "pareto" ? Node::boolean(row[column] == "1")
                                                        : value_of(row[column]));
    }
  }
  return Node::map({{"version", Node::integer(kResultVersion)}, {"points", std::move(points)}});
}

/// The version, and the flags that decide what a search finds.
std::string settings_of(const Arguments& arguments) {
  std::string settings = fmt::format("{} {}", SIM_VERSION, arguments.has("search"));
  for (const Flag& flag : search_flags()) {
    if (arguments.has(flag.name) && !arguments.has("search"))
      throw BadValue("--{} goes only with --search", flag.name);
    settings += fmt::format(" {}={}", flag.name, fmt::join(arguments.all(flag.name), ","));
  }
  return settings;
}

SweepGrid grid_of(const Arguments& arguments) {
  try {
    return SweepGrid(arguments.all("vary"));
  } catch (const BadValue& error) {
    throw BadValue("--vary: {}", error.what());
  }
}

ExitCode sweep(const Arguments& arguments, const Console& console) {
  const std::optional<std::string> output = output_path(arguments);
  const std::string extension =
      lower_case(std::filesystem::path(output.value_or("a.csv")).extension().string());
  if (extension != ".csv" && extension != ".h5") throw BadValue("--output: the name must end in .csv or .h5");
  const SweepGrid grid = grid_of(arguments);
  const std::string settings = settings_of(arguments);
  const search::Strategies strategies = load_strategies(arguments);
  const search::Strategy& strategy = chosen_strategy(arguments, strategies);
  const std::unique_ptr<Ranks> ranks = join_ranks();
  if (ranks->size() > 1 && arguments.operands.front() == "-")
    throw BadValue("every rank reads the scenario, so it must be a file");
  const Node document = parse_yaml(read_input(arguments.operands.front()));
  refuse_overwriting_files_of(document, arguments);

  SweepJob job{document, arguments.all("set"),  grid,     threads_of(arguments),
               {},       arguments.all("keep"), settings, &catch_interrupt()};
  if (arguments.has("search")) {
    job.search = [&](const Scenario& scenario, int threads) {
      search::SearchSettings one = search_settings(arguments, scenario);
      one.run.threads = threads;
      one.run.interrupted = job.interrupted;
      return search::find_best(scenario, strategy, one);
    };
  }
  const bool leads = ranks->rank() == 0;
  if (leads)
    job.on_progress = [&](int done) {
      console.progress(fmt::format("{} of {} points", with_separators(done), with_separators(grid.size())));
    };
  std::optional<Journal> journal;
  if (leads && output) journal.emplace(*output);
  const SweepOutcome outcome = run_sweep(job, *ranks, journal ? &*journal : nullptr);
  if (!leads) return ExitCode::done;
  console.progress("");
  if (std::ssize(outcome.rows) < grid.size()) {
    console.note(fmt::format("Interrupted after {} of {} points. {}", outcome.rows.size(), grid.size(),
                             output ? "The same command resumes" : "With --output, a sweep can resume"));
    return ExitCode::could_not_finish;
  }
  for (const Diagnostic& warning : outcome.warnings) console.note(warning.render());
  if (outcome.resumed > 0) console.note(fmt::format("Resumed: {} points were already done", outcome.resumed));

  const SweepTable table = sweep_table(grid, outcome.rows);
  if (output) {
    write_whole_file(*output, extension == ".csv" ? sweep_csv(table) : sweep_hdf5(table));
    journal->remove();
  }
  if (arguments.has("json")) {
    console.write(to_json(sweep_json(table, grid.paths().size())));
  } else {
    print_rows(grid, outcome.rows, output && grid.size() > kMostRowsPrinted, console);
  }
  return std::any_of(outcome.rows.begin(), outcome.rows.end(), [](const PointRow& row) { return row.fits(); })
             ? ExitCode::done
             : ExitCode::does_not_fit;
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
