#include "analysis/trace/trace_file.h"
#include "scenarios/writer.h"
#include "sim/base/document/source.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/command.h"
#include "sim/cli/text_table.h"
#include "sim/cli/traces.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"
#include "sim/study/differences.h"

namespace sim::cli {
namespace {

constexpr std::size_t kWidestCell = 34;

/// A scenario that has been replayed, or a trace.
struct Side {
  std::string name;
  Node scenario;
  Node result;
};

Side read_side(const std::string& path, const Arguments& arguments, const Console& console) {
  std::string bytes = read_bytes(path);
  const std::string name = path == "-" ? "<stdin>" : path;
  if (is_hdf5(bytes)) {
    if (arguments.has("set"))
      console.note(fmt::format("warning: --set has no effect on the trace {}", printable(name)));
    OpenTrace open(path, bytes);
    return {name, std::move(open.scenario), std::move(open.result)};
  }
  const std::string folder = std::filesystem::path(path).parent_path();
  const ScenarioFile file =
      read_scenario(parse_yaml(decode_source(name, std::move(bytes), folder)), arguments.all("set"));
  for (const Diagnostic& warning : file.warnings) console.note(warning.render());
  Replay replay(file);
  // Through text, as a trace's are, so that equal values are written alike.
  return {name, parse_yaml(decode_source(name, to_yaml(write_scenario(file.scenario)))),
          result_json(replay.evaluator(), evaluate(replay.evaluator()))};
}

struct Figure {
  std::string key;
  std::string label;
  std::string (*text)(double);
  std::vector<std::optional<double>> values;  ///< By side.
};

std::string time_text(double seconds) { return rounded_text(Seconds(seconds)); }
std::string size_text(double bytes) {
  return (bytes < 0 ? "-" : "") + rounded_text(Bytes::nearest(std::abs(bytes)));
}
std::string number_text(double number) {
  return number >= 1000 && number < 1e18 ? with_separators(std::llround(number))
                                         : fmt::format("{:.3g}", number);
}

std::vector<Figure> figures_of(std::span<const Side> sides) {
  std::vector<Figure> figures;
  const auto add = [&](Figure figure, const std::string& rpc, std::string_view key) {
    for (const Side& side : sides) {
      const Node* map = rpc.empty() ? &side.result : side.result.find("rpcs")->find(rpc);
      const bool has_it = map != nullptr && map->find(key) != nullptr && !map->find(key)->is_null();
      figure.values.push_back(has_it ? std::optional(figure_in(*map, key)) : std::nullopt);
    }
    const auto is_known = [&](const Figure& known) { return known.key == figure.key; };
    const auto is_something = [](const std::optional<double>& value) { return value.value_or(0) != 0; };
    if (std::none_of(figures.begin(), figures.end(), is_known) &&
        (rpc.empty() || std::any_of(figure.values.begin(), figure.values.end(), is_something)))
      figures.push_back(std::move(figure));
  };
  for (const Figure& figure :
       std::initializer_list<Figure>{{"step_s", "step", time_text},
                                     {"gpu_hours_per_step", "GPU-hours a step", number_text},
                                     {"tokens_per_s_per_gpu", "tokens/s per GPU", number_text},
                                     {"peak_bytes", "peak", size_text},
                                     {"headroom_bytes", "headroom", size_text}})
    add(figure, "", figure.key);
  for (const Side& side : sides) {
    for (const Entry& rpc : side.result.find("rpcs")->entries) {
      add({fmt::format("rpcs.{}.time_s", rpc.key), rpc.key, time_text}, rpc.key, "time_s");
      add({fmt::format("rpcs.{}.sync_s", rpc.key), "sync " + rpc.key, time_text}, rpc.key, "sync_s");
    }
  }
  return figures;
}

Node comparison_json(std::span<const Side> sides, std::span<const Figure> figures,
                     std::span<const Difference> differences) {
  Node inputs = Node::list();
  for (const Side& side : sides)
    inputs.items.push_back(
        Node::map({{"name", Node::text(side.name)}, {"fits", Node::boolean(fits(side.result))}}));
  Node json = Node::map({{"version", Node::integer(kResultVersion)},
                         {"inputs", std::move(inputs)},
                         {"figures", Node::map()},
                         {"differences", Node::map()}});
  for (const Figure& figure : figures) {
    Node& values = json.find("figures")->set(figure.key, Node::list());
    for (const std::optional<double>& value : figure.values)
      values.items.push_back(value ? Node::real(*value) : Node());
  }
  for (const Difference& difference : differences) {
    Node& values = json.find("differences")->set(difference.path, Node::list());
    for (const std::optional<std::string>& value : difference.values)
      values.items.push_back(value ? Node::text(*value) : Node());
  }
  return json;
}

void print_comparison(std::span<const Side> sides, std::span<const Figure> figures,
                      std::span<const Difference> differences, const Console& console) {
  std::vector<std::string> cells{""};
  std::vector<std::string> verdicts{"fits"};
  for (const Side& side : sides) {
    const std::filesystem::path path(side.name);
    const auto has_its_file_name = [&](const Side& other) {
      return std::filesystem::path(other.name).filename() == path.filename();
    };
    cells.push_back(std::count_if(sides.begin(), sides.end(), has_its_file_name) > 1
                        ? side.name
                        : path.filename().string());
    verdicts.emplace_back(fits(side.result) ? "yes" : "no");
  }
  TextTable table{std::vector<std::string>(cells.size())};
  table.add(cells, Tone::faint);
  table.add(verdicts);
  for (const Figure& figure : figures) {
    cells = {figure.label};
    for (const std::optional<double>& value : figure.values) {
      const double first = figure.values.front().value_or(0);
      cells.push_back(value ? figure.text(*value) : "-");
      if (!value || !figure.values.front() || *value == first) continue;
      if (figure.text == size_text) {
        cells.back() += fmt::format(" ({}{})", *value > first ? "+" : "", size_text(*value - first));
      } else if (first > 0) {
        cells.back() += fmt::format(" ({:+.1f}%)", 100 * (*value / first - 1));
      }
    }
    table.add(cells);
  }
  table.add({});
  table.add({differences.empty() ? "No setting differs" : "Settings that differ"}, Tone::faint);
  for (const Difference& difference : differences) {
    cells = {difference.path};
    for (const std::optional<std::string>& value : difference.values)
      cells.push_back(shortened(value.value_or("-"), kWidestCell));
    table.add(cells);
  }
  table.print(console);
}

ExitCode compare(const Arguments& arguments, const Console& console) {
  std::vector<Side> sides;
  sides.reserve(arguments.operands.size());
  std::vector<const Node*> scenarios;
  scenarios.reserve(arguments.operands.size());
  for (const std::string& path : arguments.operands)
    scenarios.push_back(&sides.emplace_back(read_side(path, arguments, console)).scenario);
  const std::vector<Figure> figures = figures_of(sides);
  const std::vector<Difference> differences = differences_among(scenarios);
  if (arguments.has("json")) {
    console.write(to_json(comparison_json(sides, figures, differences)));
  } else {
    print_comparison(sides, figures, differences, console);
  }
  return std::any_of(sides.begin(), sides.end(), [](const Side& side) { return fits(side.result); })
             ? ExitCode::done
             : ExitCode::does_not_fit;
}

}  // namespace

Command compare_command() {
  return {"compare",
          "A B...",
          "scenarios or traces side by side",
          "sim compare colocated.yaml split.h5",
          {kSetFlag, kJsonFlag},
          compare};
}

}  // namespace sim::cli
