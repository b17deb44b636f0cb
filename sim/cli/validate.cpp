#include "sim/cli/files.h"
#include "sim/cli/text_table.h"
#include "sim/validate/accuracy.h"

namespace sim::cli {
namespace {

constexpr std::int64_t kUsualWorst = 3;

std::vector<std::string> ids_of(const Accuracy& accuracy, Question question, bool only_wrong) {
  std::vector<std::string> ids;
  for (const Judgement& answer : accuracy.answers) {
    if (answer.question == question && !(only_wrong && answer.right)) ids.push_back(answer.id);
  }
  return ids;
}

Node accuracy_json(const Accuracy& accuracy) {
  Node suites = Node::map();
  for (const std::string& name : all_names<Suite>()) {
    const ErrorSummary summary = accuracy.summary(parse_enum<Suite>(name));
    if (summary.worst_first.empty()) continue;
    suites.set(name, Node::map({{"count", Node::integer(std::ssize(summary.worst_first))},
                                {"median_error", Node::real(summary.median)},
                                {"p90_error", Node::real(summary.p90)}}));
  }
  Node questions = Node::map();
  for (const std::string& name : all_names<Question>()) {
    const auto question = parse_enum<Question>(name);
    Node wrong = Node::list();
    for (const std::string& id : ids_of(accuracy, question, true)) wrong.items.push_back(Node::text(id));
    questions.set(name, Node::map({{"count", Node::integer(std::ssize(ids_of(accuracy, question, false)))},
                                   {"wrong", std::move(wrong)}}));
  }
  Node comparisons = Node::list();
  for (const Comparison& one : accuracy.comparisons) {
    comparisons.items.push_back(Node::map({{"suite", Node::text(name_of(one.suite))},
                                           {"id", Node::text(one.id)},
                                           {"source", Node::text(one.source)},
                                           {"measured", Node::real(one.measured)},
                                           {"predicted", Node::real(one.predicted)}}));
  }
  return Node::map({{"suites", std::move(suites)},
                    {"questions", std::move(questions)},
                    {"comparisons", std::move(comparisons)}});
}

void print_accuracy(const Accuracy& accuracy, std::size_t worst, const Console& console) {
  TextTable errors({"suite", ">count", ">median error", ">90th percentile"});
  TextTable misses({"worst misses", ">error", ">measured", ">predicted", "case"});
  for (const std::string& name : all_names<Suite>()) {
    const auto suite = parse_enum<Suite>(name);
    const auto [sorted, median, p90] = accuracy.summary(suite);
    if (sorted.empty()) continue;
    errors.add({name, std::to_string(sorted.size()), fmt::format("{:.1f}%", 100 * median),
                fmt::format("{:.1f}%", 100 * p90)});
    const auto amount = [&](double value) {
      return fmt::format("{:.4g} {}", value, suite >= Suite::allocated_memory ? "GiB" : "s");
    };
    for (const Comparison& one : std::span(sorted).first(std::min(worst, sorted.size()))) {
      misses.add({name, fmt::format("{:+.1f}%", 100 * one.error()), amount(one.measured),
                  amount(one.predicted), one.id});
    }
  }
  TextTable answers({"question", ">count", ">wrong"});
  for (const std::string& name : all_names<Question>()) {
    const std::size_t count = ids_of(accuracy, parse_enum<Question>(name), false).size();
    const std::vector<std::string> wrong = ids_of(accuracy, parse_enum<Question>(name), true);
    if (count > 0) answers.add({name, std::to_string(count), std::to_string(wrong.size())});
    for (const std::string& id : std::span(wrong).first(std::min(worst, wrong.size())))
      misses.add({name, "wrong", "", "", id});
  }
  errors.print(console);
  console.line("");
  answers.print(console);
  if (worst == 0) return;
  console.line("");
  misses.print(console);
}

ExitCode validate_cases(const Arguments& arguments, const Console& console) {
  const std::int64_t worst = arguments.count("worst", 0, 1'000'000).value_or(kUsualWorst);
  const std::optional<std::string> table = arguments.text("constants");
  const ConstantValues constants = table ? read_constant_values(read_input(*table)->text) : ConstantValues();
  check_owners(constants, framework_names());
  std::vector<MeasuredCase> cases;
  for (const std::string& path : arguments.operands) {
    for (MeasuredCase& run : read_measured_cases(parse_yaml(read_input(path))))
      cases.push_back(std::move(run));
  }
  const Accuracy accuracy = validate(cases, arguments.all("set"), constants);
  if (arguments.has("json")) {
    console.write(to_json(accuracy_json(accuracy)));
  } else {
    print_accuracy(accuracy, worst, console);
  }
  return ExitCode::done;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "CASES...",
          "the error against measured runs",
          "sim validate scenarios/measured/*.json",
          {kSetFlag,
           kJsonFlag,
           {"worst", "N", "list so many of the worst misses of each suite; 3 by default"},
           {"constants", "FILE", "a CSV of owner, name and value that replace the built-in constants"}},
          validate_cases};
}

}  // namespace sim::cli
