#include "sim/search/answer_json.h"

#include "scenarios/writer.h"
#include "sim/base/text.h"
#include "sim/plan/result_json.h"

namespace sim::search {
namespace {

Node finite_node(double value) { return std::isfinite(value) ? Node::real(value) : Node(); }

Node proposal_json(const Proposal& proposal) {
  const Result& result = proposal.result;
  const Node scenario = write_scenario(proposal.scenario);
  const Node* placement = scenario.find("placement");
  Node problems = Node::list();
  for (const Problem& problem : result.problems) problems.items.push_back(Node::text(problem.message));
  Node json = Node::map(
      {{"fits", Node::boolean(result.fits())},
       {"makespan_s", seconds_node(result.makespan)},
       {"step_s", seconds_node(result.step)},
       {"step_range_s", range_node(result.confidence)},
       {"least_trusted_difference", Node::real(result.confidence.least_trusted_difference)},
       {"gpu_hours_per_step", Node::real(result.gpu_hours)},
       {"nodes", Node::integer(proposal.scenario.cluster.nodes())},
       {"headroom_bytes", bytes_node(result.tightest().headroom())},
       {"tightest_during", proposal.tightest_task.empty() ? Node() : Node::text(proposal.tightest_task)},
       {"problems", std::move(problems)},
       {"placement", placement != nullptr ? *placement : Node::map()}});
  add_spending(json, proposal.scenario, result.step);
  return json;
}

Node changes_json(const Answer& answer) {
  Node changes = Node::list();
  for (const ExplainedChange& one : answer.changes) {
    Node rpcs = Node::list();
    for (std::size_t member = 0; member < one.change.rpcs.size(); ++member) {
      rpcs.items.push_back(
          Node::map({{"name", Node::text(answer.plans.front().scenario.rpcs[one.change.rpcs[member]].name)},
                     {"from", Node::text(one.from[member])},
                     {"to", Node::text(one.to[member])}}));
    }
    changes.items.push_back(Node::map({{"key", Node::text(one.change.key)},
                                       {"rpcs", std::move(rpcs)},
                                       {"worth", one.worth ? Node::real(*one.worth) : Node()},
                                       {"lets_it_fit", Node::boolean(one.lets_it_fit)}}));
  }
  return changes;
}

}  // namespace

Node answer_json(const Answer& answer, Objective objective) {
  Node plans = Node::list();
  for (const Proposal& plan : answer.plans) {
    plans.items.push_back(proposal_json(plan));
    if (&plan != &answer.plans.front())
      plans.items.back().set("too_small_to_trust", Node::boolean(answer.too_close_to_best(plan)));
  }
  const bool found = !answer.plans.empty();
  const auto of_best = [&](std::string_view key) { return found ? *plans.items.front().find(key) : Node(); };
  const auto beside_best = [&](const std::optional<Proposal>& other) {
    Node node = other ? proposal_json(*other) : Node();
    if (other && found) node.set("speed_up", finite_node(other->cost / answer.plans.front().cost));
    if (other && found) node.set("too_small_to_trust", Node::boolean(answer.too_close_to_best(*other)));
    return node;
  };
  Node json = Node::map({{"version", Node::integer(kResultVersion)},
                         {"status", Node::text(name_of(answer.status))},
                         {"objective", Node::text(name_of(objective))}});
  for (const std::string_view key : {"makespan_s", "step_s", "gpu_hours_per_step", "cost_per_step",
                                     "total_time_s", "total_cost", "nodes", "headroom_bytes"})
    json.set(key, of_best(key));
  json.set("step_range_s", of_best("step_range_s"));
  json.set("least_trusted_difference", of_best("least_trusted_difference"));
  const auto bound_under = [&](Objective one, double value) {
    return objective == one ? finite_node(value) : Node();
  };
  json.set("lower_bound_s", bound_under(Objective::time, answer.lower_bound / 1e9));
  json.set("lower_bound_gpu_hours", bound_under(Objective::gpu_hours, in_hours(answer.lower_bound)));
  json.set("lower_bound_cost", bound_under(Objective::cost, in_hours(answer.lower_bound)));
  json.set("gap", found ? finite_node(answer.gap()) : Node());
  json.set("above_the_fastest",
           found ? finite_node(answer.plans.front().cost / answer.least_cost - 1) : Node());
  json.set("margin", Node::real(answer.margin));
  json.set("layouts", Node::integer(answer.layouts));
  json.set("evaluations", Node::integer(answer.evaluations));
  json.set("simulated", Node::integer(answer.simulated));
  json.set("costing_s", seconds_node(answer.costing_time));
  json.set("search_s", seconds_node(answer.search_time));
  json.set("placement", of_best("placement"));
  json.set("changes", changes_json(answer));
  json.set("plans", plans);
  json.set("own", beside_best(answer.own));
  json.set("baseline", beside_best(answer.baseline));
  json.set("nearest", beside_best(answer.nearest));
  json.set("notes", texts_node(answer.notes));
  return json;
}

}  // namespace sim::search
