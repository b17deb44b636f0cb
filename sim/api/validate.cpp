#include "sim/api/validate.h"

#include "scenarios/frameworks/framework.h"
#include "sim/base/text.h"
#include "sim/validate/kernel_tables.h"

namespace sim::api {

Node ValidateResult::json() const {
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
    for (const std::string& id : accuracy.wrong_ids(question)) wrong.items.push_back(Node::text(id));
    questions.set(
        name, Node::map({{"count", Node::integer(accuracy.count(question))}, {"wrong", std::move(wrong)}}));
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

ValidateResult validate(const ValidateOptions& options, const Monitor& monitor) {
  const ConstantValues constants =
      options.constants ? read_constant_values(options.constants->read_text()->text) : ConstantValues();
  check_owners(constants, framework_names());
  std::vector<MeasuredCase> cases;
  std::vector<Comparison> kernels;
  for (const Input& input : options.cases) {
    if (!lower_case(input.name()).ends_with(".csv")) {
      for (MeasuredCase& one : read_measured_cases(input.read_document())) cases.push_back(std::move(one));
      continue;
    }
    if (!options.overrides.empty())
      throw BadValue("--set changes scenarios, and {} has none; use --constants", input.name());
    for (Comparison& one : compare_kernel_table(input.read_text()->text, input.name(), constants))
      kernels.push_back(std::move(one));
  }
  Accuracy accuracy =
      measure_accuracy(cases, options.overrides, constants, [&] { monitor.stop_if_interrupted(); });
  std::move(kernels.begin(), kernels.end(), std::back_inserter(accuracy.comparisons));
  return {std::move(accuracy)};
}

}  // namespace sim::api
