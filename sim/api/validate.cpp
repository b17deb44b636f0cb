#include "sim/api/validate.h"

#include "scenarios/frameworks/framework.h"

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
  for (const Input& input : options.cases) {
    for (MeasuredCase& one : read_measured_cases(input.read_document())) cases.push_back(std::move(one));
  }
  return {measure_accuracy(cases, options.overrides, constants, [&] { monitor.stop_if_interrupted(); })};
}

}  // namespace sim::api
