// The metrics.jsonl to which the trainer and the orchestrator both append (monitors/file.py), or else the
// line that each prints for a step. See trainer/rl/train.py and orchestrator/orchestrator.py.
#include "scenarios/frameworks/common/log.h"

#include <charconv>
#include <utility>

#include "scenarios/frameworks/prime_rl/prime_rl.h"
#include "sim/base/text.h"

namespace sim::prime_rl {
namespace {

constexpr double kLastStep = 1e9;

/// Reads {"step": 3, "time/step": 1.5}, which is flat.
Figures figures_of_row(std::string_view row) {
  constexpr std::string_view kColon = "\":";
  Figures figures;
  for (std::size_t end = row.find(kColon); end != std::string_view::npos; end = row.find(kColon)) {
    const std::string_view before = row.substr(0, end);
    row.remove_prefix(end + kColon.size());
    figures.add(before.substr(before.rfind('"') + 1), trim(row));
  }
  return figures;
}

/// The orchestrator's figures of the episodes that were trained count the tools' results as input. With
/// several turns, the least input of any episode stands for a prompt.
void add_lengths(const Figures& batch, LoggedStep& step) {
  const auto figure = [&](std::string_view name) {
    return batch.find(fmt::format("train/agg/effective/num_{}", name));
  };
  step.turns = {.mean = figure("turns/mean").value_or(0), .longest = figure("turns/max")};
  step.tokens =
      batch.find("progress/input_tokens").value_or(0) + batch.find("progress/output_tokens").value_or(0);
  step.is_off_policy = batch.find("off_policy/max") > 0;
  if (step.turns.longest <= 1) {
    step.prompts = {.mean = figure("input_tokens/mean").value_or(0), .longest = figure("input_tokens/max")};
    step.responses = {.mean = figure("output_tokens/mean").value_or(0),
                      .longest = figure("output_tokens/max")};
  } else if (const std::optional<double> prompt = figure("input_tokens/min")) {
    step.prompts = {.mean = *prompt, .longest = prompt};
    step.responses = {.mean = figure("total_tokens/mean").value_or(0) - *prompt,
                      .longest = figure("total_tokens/max").value_or(0) - *prompt,
                      .is_rough = true};
  }
}

/// A batch's row comes before the trainer's timers of that step.
std::vector<PrintedStep> steps_in_metrics(std::span<const std::string_view> lines) {
  std::vector<PrintedStep> printed;
  std::map<int, Figures> batches;
  for (const std::string_view line : lines) {
    if (!line.starts_with(R"({"step":)") || line.find(R"("time/step":)") == std::string_view::npos) continue;
    const Figures row = figures_of_row(line);
    const double number = row.find("step").value_or(-1);
    if (number < 0 || number > kLastStep) continue;
    const auto timer = [&](std::string_view name) { return Timer{name, row.find(name)}; };
    LoggedStep step{.number = static_cast<int>(number),
                    .whole_step = timer("time/step"),
                    .wait_for_batch = timer("time/wait_for_batch"),
                    .sync = timer("time/broadcast_weights"),
                    .train = timer("time/forward_backward")};
    if (step.train.seconds) {
      add_lengths(batches[step.number], step);
      printed.push_back({step, row.find("time/save_ckpt").value_or(0) == 0});
    } else {
      batches[step.number] = row;
    }
  }
  return printed;
}

/// Reads 850ms, 12.3s, 2m 5s or 1h 2m.
std::optional<double> printed_seconds(std::string_view text) {
  const std::map<std::string_view, double> units{
      {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  double seconds = 0;
  for (const std::string_view part : split(trim(text), ' ')) {
    double count = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), count);
    const auto unit = units.find(part.substr(end - part.data()));
    const bool is_in_range = count >= 0 && count <= kLastStep;
    if (error != std::errc() || unit == units.end() || !is_in_range) return std::nullopt;
    seconds += count * unit->second;
  }
  return seconds;
}

/// Reads "Step 3 | 2m 5s | Loss 0.01 | ...", where the third cell tells which program printed it.
std::vector<PrintedStep> steps_on_console(std::span<const std::string_view> lines,
                                          std::string_view third_cell) {
  constexpr std::string_view kStep = "Step ";
  constexpr std::string_view kAge = "Max Off-Policy ";
  std::vector<PrintedStep> printed;
  bool is_ordinary = true;
  for (const std::string_view line : lines) {
    if (line.find("Saving checkpoint at step") != std::string_view::npos) is_ordinary = false;
    const std::size_t start = line.find(kStep);
    if (start == std::string_view::npos) continue;
    const std::vector<std::string_view> cells = split(line.substr(start + kStep.size()), '|');
    if (cells.size() < 3 || !trim(cells[2]).starts_with(third_cell)) continue;
    Figures figures;
    figures.add(kStep, cells[0]);
    if (const std::size_t age = line.find(kAge); age != std::string_view::npos)
      figures.add(kAge, line.substr(age + kAge.size()));
    const double number = figures.find(kStep).value_or(-1);
    const std::optional<double> seconds = printed_seconds(cells[1]);
    if (number < 0 || number > kLastStep || !seconds) continue;
    printed.push_back({{.number = static_cast<int>(number),
                        .is_off_policy = figures.find(kAge) > 0,
                        .whole_step = {"Step", seconds}},
                       std::exchange(is_ordinary, true) && *seconds > 0});
  }
  return printed;
}

}  // namespace

RunLog read_steps(const Source& source) {
  const std::vector<std::string_view> lines = split(source.text, '\n');
  std::vector<PrintedStep> printed = steps_in_metrics(lines);
  if (printed.empty()) printed = steps_on_console(lines, "Loss ");
  if (printed.empty()) printed = steps_on_console(lines, "Reward ");
  return steady_steps(printed);
}

}  // namespace sim::prime_rl
