#include "sim/api/compare.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/options.h"
#include "sim/cli/text_table.h"
#include "sim/plan/money.h"

namespace sim::cli {
namespace {

constexpr std::size_t kWidestCell = 34;

using FigureUnit = api::ComparedFigure::Unit;

std::string size_text(double bytes) {
  return (bytes < 0 ? "-" : "") + rounded_text(Bytes::nearest(std::abs(bytes)));
}

std::string figure_text(double value, FigureUnit unit) {
  if (unit == FigureUnit::seconds) return rounded_text(Seconds(value));
  if (unit == FigureUnit::long_seconds) return hours_text(value);
  if (unit == FigureUnit::bytes) return size_text(value);
  return value >= 1000 && value < 1e18 ? with_separators(std::llround(value)) : fmt::format("{:.3g}", value);
}

/// Adds the rows that say how sure the steps are, where they have something to say.
void add_confidence(const std::vector<api::ComparedInput>& sides, TextTable& table) {
  std::vector<std::string> ranges{"  four times in five"};
  std::vector<std::string> doubts{"  difference"};
  bool has_range = false;
  bool has_doubt = false;
  for (const api::ComparedInput& side : sides) {
    const std::optional<Confidence>& sure = side.confidence;
    const bool is_range = sure && !sure->is_exact();
    ranges.push_back(is_range ? fmt::format("{} to {}", rounded_text(sure->low), rounded_text(sure->high))
                              : "-");
    doubts.push_back(side.too_small_to_trust
                         ? "too small to trust: under " + percent(side.least_trusted_difference.value())
                         : "");
    has_range |= is_range;
    has_doubt |= side.too_small_to_trust;
  }
  if (has_range) table.add(ranges, Tone::faint);
  if (has_doubt) table.add(doubts, Tone::warning);
}

void print_side_by_side(const api::CompareResult& result, const Console& console) {
  const std::vector<api::ComparedInput>& sides = result.inputs;
  std::vector<std::string> cells{""};
  std::vector<std::string> verdicts{"fits"};
  for (const api::ComparedInput& side : sides) {
    const std::filesystem::path path(side.name);
    const auto has_its_file_name = [&](const api::ComparedInput& other) {
      return std::filesystem::path(other.name).filename() == path.filename();
    };
    cells.push_back(std::count_if(sides.begin(), sides.end(), has_its_file_name) > 1
                        ? side.name
                        : path.filename().string());
    verdicts.emplace_back(side.fits ? "yes" : "no");
  }
  TextTable table{std::vector<std::string>(cells.size())};
  table.add(cells, Tone::faint);
  table.add(verdicts);
  for (const api::ComparedFigure& figure : result.figures) {
    cells = {figure.label};
    for (const std::optional<double>& value : figure.values) {
      const double first = figure.values.front().value_or(0);
      cells.push_back(value ? figure_text(*value, figure.unit) : "-");
      if (!value || !figure.values.front() || *value == first) continue;
      if (figure.unit == FigureUnit::bytes) {
        cells.back() += fmt::format(" ({}{})", *value > first ? "+" : "", size_text(*value - first));
      } else if (first > 0) {
        cells.back() += fmt::format(" ({:+.1f}%)", 100 * (*value / first - 1));
      }
    }
    table.add(cells);
    if (figure.key == "step_s") add_confidence(sides, table);
  }
  table.add({});
  table.add({result.differences.empty() ? "No setting differs" : "Settings that differ"}, Tone::faint);
  for (const Difference& difference : result.differences) {
    cells = {difference.path};
    for (const std::optional<std::string>& value : difference.values)
      cells.push_back(shortened(value.value_or("-"), kWidestCell));
    table.add(cells);
  }
  table.print(console);
}

ExitCode compare(const Arguments& arguments, const Console& console) {
  const api::CompareResult result = api::compare(
      {.inputs = inputs_at(arguments.operands), .overrides = arguments.all("set")}, monitor_on(console));
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    print_side_by_side(result, console);
  }
  return verdict(result.any_fits());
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
