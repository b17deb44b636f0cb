#include "sim/api/search.h"

#include "scenarios/legal_layouts.h"
#include "scenarios/writer.h"
#include "sim/base/output_file.h"
#include "sim/base/parallel.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"
#include "sim/search/answer_json.h"

namespace sim::api {
namespace {

constexpr Seconds kDefaultBudget(3);
constexpr Seconds kDefaultPatience(1.5);
constexpr int kMostThreads = 1024;
constexpr int kMostPlans = 100;
/// Every reader of JSON holds a count up to this exactly.
constexpr std::int64_t kLargestCount = std::int64_t{1} << 53;

void check_ranges(const SearchMethod& method) {
  if (const double headroom = method.headroom.value_or(0);
      std::isnan(headroom) || headroom < 0 || headroom >= 1)
    throw BadOption("headroom", fmt::format("{} is out of range; use 0 to 0.99", headroom));
  if (method.evaluations) in_range("evaluations", *method.evaluations, 1, kLargestCount);
  if (method.budget && (std::isnan(method.budget->count()) || *method.budget <= Seconds()))
    throw BadOption("budget", "it must be above 0, such as 5s");
  in_range("seed", method.seed, 0, kLargestCount);
}

int kept_rpc(const std::string& name, const Scenario& scenario) {
  std::vector<std::string> names;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.name == name && !rpc.placement)
      throw BadOption("keep", fmt::format("{} has no placement to keep", in_quotes(name)));
    if (rpc.name == name && !is_legal(scenario, rpc, *rpc.placement))
      throw BadOption("keep", fmt::format("the layout of {} is illegal; mend it, or let it be searched",
                                          in_quotes(name)));
    if (rpc.name == name) return static_cast<int>(names.size());
    names.push_back(rpc.name);
  }
  throw BadOption("keep", fmt::format("there is no RPC named {}; {}", in_quotes(name), suggest(name, names)));
}

}  // namespace

int thread_count(std::optional<std::int64_t> threads) {
  return threads ? static_cast<int>(in_range("threads", *threads, 1, kMostThreads)) : available_cores();
}

Searcher::Searcher(SearchMethod method, const OutputPath& output) : method_(std::move(method)) {
  check_ranges(method_);
  const std::size_t built_in = strategies_.all().size();
  for (const std::filesystem::path& library : method_.plugins) {
    Input::file(library).protect_from(output);
    strategies_.load(library);
  }
  if (method_.own_strategy) {
    strategy_ = *method_.own_strategy;
  } else {
    strategy_ = method_.strategy ? strategies_.find(*method_.strategy)
                                 : strategies_.all()[method_.plugins.empty() ? 0 : built_in];
  }
}

search::SearchSettings Searcher::settings_for(const Scenario& scenario) const {
  const auto is_paid_for = [](const Pool& pool) { return pool.price > 0; };
  if (method_.objective == search::Objective::cost &&
      !std::ranges::all_of(scenario.cluster.pools, is_paid_for))
    throw BadOption("objective",
                    "cost needs a price above 0 for every device, as in --set cluster.price=2.5");
  search::SearchSettings settings{.run = {.objective = method_.objective,
                                          .budget = method_.budget,
                                          .evaluations = method_.evaluations,
                                          .seed = static_cast<std::uint64_t>(method_.seed)},
                                  .headroom = method_.headroom};
  if (!method_.budget && !method_.evaluations) {
    settings.run.budget = kDefaultBudget;
    settings.run.patience = kDefaultPatience;
  }
  for (const std::string& name : method_.keep) settings.kept.push_back(kept_rpc(name, scenario));
  return settings;
}

std::optional<std::string> SearchResult::yaml() const {
  if (!found()) return std::nullopt;
  return to_yaml(write_resizable_scenario(answer.plans.front().scenario));
}

Node SearchResult::json() const {
  Node json = search::answer_json(answer, objective);
  json.set("caveats", texts_node(caveats));
  return json;
}

SearchResult search(const SearchOptions& options, const Monitor& monitor) {
  const Searcher searcher(options.method, options.output);
  const ScenarioFile file =
      load_scenario(options.scenario, monitor, options.output, Placements::searched, IllegalLayouts::warn);
  check_instance_count(file, most_tasks(file.scenario));
  search::SearchSettings settings = searcher.settings_for(file.scenario);
  settings.run.threads = thread_count(options.threads);
  settings.run.top = static_cast<int>(in_range("top", options.top, 1, kMostPlans));
  settings.run.interrupted = monitor.interrupted;
  settings.run.on_progress = options.on_progress;
  settings.on_costing = options.on_costing;

  if (options.on_start) options.on_start();
  SearchResult result{search::find_best(file.scenario, searcher.strategy(), settings),
                      options.method.objective, searcher.strategy().name, file.scenario.caveats};
  if (monitor.is_interrupted()) monitor.note("Interrupted: this is the best so far");
  for (const std::string& note : result.answer.notes) monitor.warn(note);
  if (!options.output || !result.found()) return result;
  try {
    write_whole_file(*options.output, result.yaml().value());
  } catch (const WriteError&) {
    result.write_error = std::current_exception();
  }
  return result;
}

}  // namespace sim::api
