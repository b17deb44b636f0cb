#include "sim/api/validate.h"

#include "sim/cli/options.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

constexpr std::int64_t kUsualWorst = 3;

void print_accuracy(const Accuracy& accuracy, std::size_t worst, const Console& console) {
  TextTable errors({"suite", ">count", ">median error", ">90th percentile"});
  TextTable misses({"worst misses", ">error", ">measured", ">predicted", "case"});
  for (const std::string& name : all_names<Suite>()) {
    const auto suite = parse_enum<Suite>(name);
    const auto [sorted, median, p90] = accuracy.summary(suite);
    if (sorted.empty()) continue;
    errors.add({name, std::to_string(sorted.size()), fmt::format("{:.1f}%", 100 * median),
                fmt::format("{:.1f}%", 100 * p90)});
    const auto amount = [&](double value) { return fmt::format("{:.4g} {}", value, unit_of(suite)); };
    for (const Comparison& one : std::span(sorted).first(std::min(worst, sorted.size()))) {
      misses.add({name, fmt::format("{:+.1f}%", 100 * one.error()), amount(one.measured),
                  amount(one.predicted), one.id});
    }
  }
  TextTable answers({"question", ">count", ">wrong"});
  for (const std::string& name : all_names<Question>()) {
    const std::int64_t count = accuracy.count(parse_enum<Question>(name));
    const std::vector<std::string> wrong = accuracy.wrong_ids(parse_enum<Question>(name));
    if (count > 0) answers.add({name, std::to_string(count), std::to_string(wrong.size())});
    for (const std::string& id : std::span(wrong).first(std::min(worst, wrong.size())))
      misses.add({name, "wrong", "", "", id});
  }
  errors.print(console);
  if (!accuracy.answers.empty()) {
    console.line("");
    answers.print(console);
  }
  if (worst == 0) return;
  console.line("");
  misses.print(console);
}

ExitCode validate_cases(const Arguments& arguments, const Console& console) {
  const std::int64_t worst =
      api::in_range("worst", arguments.count("worst").value_or(kUsualWorst), 0, 1'000'000);
  const api::ValidateResult result = api::validate({.cases = inputs_at(arguments.operands),
                                                    .overrides = arguments.all("set"),
                                                    .constants = input_of(arguments, "constants")},
                                                   monitor_on(console));
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    print_accuracy(result.accuracy, worst, console);
  }
  return ExitCode::done;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "CASES...",
          "the error against measured runs and kernels",
          "sim validate scenarios/measured/*.json",
          {kSetFlag,
           kJsonFlag,
           {"worst", "N", "list so many of the worst misses of each suite; 3 by default"},
           {"constants", "FILE", "a CSV of owner, name and value that replace the built-in constants"}},
          validate_cases};
}

}  // namespace sim::cli
