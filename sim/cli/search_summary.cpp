#include "sim/cli/search_summary.h"

#include <cmath>

#include "scenarios/format/placement.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"
#include "sim/plan/money.h"
#include "sim/search/answer_json.h"

namespace sim::cli {
namespace {

using search::Answer;
using search::Objective;
using search::Proposal;

std::string cost_text(double cost, Objective objective) {
  if (objective == Objective::time) return rounded_text(Seconds(cost / 1e9));
  if (objective == Objective::cost) return money_text(search::in_hours(cost)) + " in money";
  return fmt::format("{:.4g} GPU-hours", search::in_hours(cost));
}

/// The searched settings that are not at their defaults.
std::string settings_text(const Execution& e, RpcType type) {
  if (e.cost) return e.offload.empty() ? "given cost" : "given cost, offload";
  const Execution usual = default_execution(type, e.backend);
  const Node written = write_execution(e, {.type = type});
  const Node defaults = write_execution(usual, {.type = type});
  std::vector<std::string> words;
  for (const std::string_view key :
       {"micro_batch", "micro_tokens", "zero", "recompute", "logits_chunk", "mlp_chunk", "cpu_optimizer",
        "memory_fraction", "max_sequences", "cuda_graph", "offload"}) {
    const Node* value = written.find(key);
    const Node* fallback = defaults.find(key);
    if (value == nullptr || (fallback != nullptr && flow_text(*value) == flow_text(*fallback))) continue;
    words.push_back(value->scalar == "true" ? std::string(key)
                                            : fmt::format("{} {}", key, flow_text(*value)));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

void print_placement(const Proposal& plan, const Console& console) {
  TextTable table({"RPC", "devices", "layout", ">time", ">sync", "settings"});
  for (std::size_t index = 0; index < plan.scenario.rpcs.size(); ++index) {
    const Rpc& rpc = plan.scenario.rpcs[index];
    const RpcResult& result = plan.result.rpcs[index];
    if (!rpc.placement) continue;
    table.add({rpc.name, shortened(rpc.placement->mesh.to_string(), 24), layout_text(*rpc.placement),
               rounded_text(result.time), result.sync > Duration() ? rounded_text(result.sync) : "",
               settings_text(*rpc.placement, rpc.type)});
  }
  console.line("");
  table.print(console);
}

void print_comparison(const Answer& answer, const Console& console) {
  const bool has_price = hourly_price(answer.plans.front().scenario.cluster).has_value();
  std::vector<std::string> headings{"plan", ">nodes", ">step", ">GPU-hours"};
  if (has_price) headings.emplace_back(">cost");
  headings.insert(headings.end(), {">to spare", ">gain of the best", " "});
  TextTable table(headings);
  const auto add = [&](const std::string& name, const Proposal& plan) {
    const Result& result = plan.result;
    const bool compares = &plan != &answer.plans.front() && result.fits();
    std::vector<std::string> cells{name, std::to_string(plan.scenario.cluster.nodes()),
                                   rounded_text(result.step), fmt::format("{:.4g}", result.gpu_hours)};
    if (has_price) cells.push_back(money_text(spending_of(plan.scenario, result.step).cost_per_step.value()));
    cells.insert(cells.end(), {result.fits() ? rounded_text(result.tightest().headroom()) : "does not fit",
                               compares ? fmt::format("{:.3f}x", plan.cost / answer.plans.front().cost) : "",
                               compares && answer.too_close_to_best(plan)
                                   ? fmt::format("too small to trust: under {}",
                                                 percent(answer.least_trusted_difference(plan)))
                                   : ""});
    table.add(std::move(cells));
  };
  for (std::size_t rank = 0; rank < answer.plans.size(); ++rank)
    add(rank == 0 ? "best" : fmt::format("plan {}", rank + 1), answer.plans[rank]);
  if (answer.own) add("yours", *answer.own);
  if (answer.baseline) add("baseline", *answer.baseline);
  console.line("");
  table.print(console);
}

/// Says what the plan is the best of.
void print_standing(const Answer& answer, Objective objective, const Console& console) {
  const Proposal& best = answer.plans.front();
  const Framework& framework = *best.scenario.framework;
  std::string searched = "the plans searched";
  const bool names_it = !framework.is_bare() && why_not_launchable(best.scenario).empty();
  if (names_it) searched += fmt::format(", which {} can launch", framework.title);
  if (answer.margin > 0)
    searched +=
        fmt::format("{} which leave {} of each device free", names_it ? " and" : ",", percent(answer.margin));
  if (answer.simulated > 0) {
    console.line("It is the best of {} plans that were simulated request by request; no bound is known",
                 answer.simulated);
  } else if (answer.status == search::Status::optimal && best.cost == answer.least_cost) {
    console.line("It is proven optimal among {}", searched);
  } else if (answer.lower_bound > 0) {
    console.line("It is within {:.1f}% of the optimum among {}", std::ceil(1000 * answer.gap()) / 10,
                 searched);
    console.line("Its {} iterations take {}, and none of those takes less than {}", best.scenario.iterations,
                 cost_text(best.cost, objective), cost_text(answer.lower_bound, objective));
  }
  if (const double loss = best.cost / answer.least_cost - 1; loss >= 0.0005)
    console.line("It gives up {:.1f}% for more room, ordinary settings or fewer changes", 100 * loss);
}

void print_verdict_on_own(const Answer& answer, const Console& console) {
  if (!answer.own || !answer.own->result.fits()) return;
  const Proposal& own = *answer.own;
  const double gain = own.cost / answer.plans.front().cost - 1;
  if (!search::leaves_room(own.result, answer.margin)) {
    console.line("Yours leaves only {} to spare{}", rounded_text(own.result.tightest().headroom()),
                 gain < 0 ? "; --headroom 0% finds the fastest plan that fits at all" : "");
  } else if (answer.changes.empty()) {
    console.line("{}", console.styled(Tone::good, "Keep your plan: the search found none better"));
  } else if (gain >= 0 && answer.too_close_to_best(own) && why_not_launchable(own.scenario).empty()) {
    console.line("{} a gain of {:.1f}% is within the model's error of {}",
                 console.styled(Tone::good, "Your plan is as good:"), 100 * gain,
                 percent(answer.least_trusted_difference(own)));
  }
}

std::string worth_text(const search::ExplainedChange& change, const Proposal& best, Objective objective) {
  if (!change.worth) return "";
  if (std::abs(*change.worth) < 0.0005) return "nothing";
  const double worth = std::abs(*change.worth);
  const std::string sign = *change.worth < 0 ? "-" : "";
  if (objective == Objective::time) return sign + rounded_text(worth * best.result.step);
  if (objective == Objective::cost)
    return sign + money_text(worth * spending_of(best.scenario, best.result.step).cost_per_step.value());
  return fmt::format("{}{:.3g} GPU-hours", sign, worth * best.result.gpu_hours);
}

void print_changes(const Answer& answer, Objective objective, const Console& console) {
  if (answer.changes.empty()) return;
  const Proposal& best = answer.plans.front();
  TextTable table(
      {"change", "RPC", "yours", "the best", answer.simulated > 0 ? ">worth about" : ">worth", " "});
  for (const search::ExplainedChange& one : answer.changes) {
    const std::string_view remark =
        one.lets_it_fit ? "makes room" : (one.worth ? "" : "needs the other changes");
    for (std::size_t member = 0; member < one.change.rpcs.size(); ++member) {
      const bool is_first = member == 0;
      table.add({is_first ? one.change.key : "", best.scenario.rpcs[one.change.rpcs[member]].name,
                 shortened(one.from[member], 40), shortened(one.to[member], 40),
                 is_first ? worth_text(one, best, objective) : "", std::string(is_first ? remark : "")});
    }
  }
  console.line("");
  table.print(console);
  console.line("{}",
               console.styled(Tone::faint, "A change is worth what a step would lose without it alone"));
}

void print_found(const Answer& answer, Objective objective, const Console& console) {
  const Proposal& best = answer.plans.front();
  console.line("{} a step of {} on {} GPUs, with {} to spare", console.styled(Tone::good, "Best plan:"),
               rounded_text(best.result.step), best.scenario.cluster.devices(),
               rounded_text(best.result.tightest().headroom()));
  print_range(best.result.confidence, console);
  print_spending(best.scenario, best.result, console);
  print_standing(answer, objective, console);
  if (best.result.too_close_to_call()) {
    console.line("{}",
                 console.styled(Tone::warning,
                                answer.lacks_the_usual_margin
                                    ? "Its memory is too close to call, and no safer plan was found"
                                    : "Its memory is too close to call; --headroom 5% finds a safer plan"));
  }
  print_verdict_on_own(answer, console);
  print_overflows(best.scenario, best.result, console);
  print_placement(best, console);
  print_changes(answer, objective, console);
  print_comparison(answer, console);
  for (std::size_t rank = 1; rank < answer.plans.size(); ++rank) {
    console.line("\nPlan {}:", rank + 1);
    print_placement(answer.plans[rank], console);
  }
}

void print_not_found(const Answer& answer, const Console& console) {
  console.line("{}", console.styled(Tone::bad, answer.status == search::Status::infeasible
                                                   ? "No plan fits"
                                                   : "No plan that fits was found in time"));
  if (!answer.nearest) return;
  const Proposal& nearest = *answer.nearest;
  const Bytes headroom = nearest.result.tightest().headroom();
  if (headroom < Bytes()) {
    console.line("The nearest found is {} short during {}", rounded_text(Bytes() - headroom),
                 printable(nearest.tightest_task));
  } else if (nearest.result.fits()) {
    console.line("The nearest found leaves only {} during {}", rounded_text(headroom),
                 printable(nearest.tightest_task));
  }
  if (!nearest.result.fits()) console.line("{}", printable(nearest.result.problems.front().message));
  print_placement(nearest, console);
}

}  // namespace

void print_search(const api::SearchResult& result, const Console& console) {
  const Answer& answer = result.answer;
  result.found() ? print_found(answer, result.objective, console) : print_not_found(answer, console);
  if (!result.caveats.empty()) console.line("");
  print_caveats(result.caveats, console);
  const std::string effort =
      fmt::format("{} layouts costed in {}; {} made {} evaluations in {}", with_separators(answer.layouts),
                  rounded_text(answer.costing_time), printable(result.strategy),
                  with_separators(answer.evaluations), rounded_text(answer.search_time));
  console.line("\n{}", console.styled(Tone::faint, effort));
}

std::string progress_text(const search::Progress& now, Objective objective) {
  return fmt::format("{:.1f} s, {} evaluations: best {}, bound {}", now.elapsed.count(),
                     with_separators(now.evaluations),
                     now.best < search::kNever ? cost_text(now.best, objective) : "none yet",
                     now.lower_bound < search::kNever ? cost_text(now.lower_bound, objective) : "none");
}

}  // namespace sim::cli
