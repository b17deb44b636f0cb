#include "sim/cli/search_flags.h"

#include "sim/base/parallel.h"
#include "sim/base/quantity_text.h"

namespace sim::cli {
namespace {

constexpr Seconds kDefaultBudget(5);
constexpr int kMostThreads = 1024;

Seconds parse_budget(const std::string& text) {
  const Duration budget = parse_duration(text);
  if (budget <= Duration()) throw BadValue("it must be above 0, such as 5s");
  return budget;
}

double parse_margin(const std::string& text) {
  if (text != "0" && !text.ends_with('%')) throw BadValue("expected a percentage, such as 5%");
  const double percent = parse_number(text.substr(0, text.find('%')));
  if (percent < 0 || percent >= 100) throw BadValue("{} is out of range; use 0% to 99%", in_quotes(text));
  return percent / 100;
}

int kept_rpc(const std::string& name, const Scenario& scenario) {
  std::vector<std::string> names;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.name == name && !rpc.placement)
      throw BadValue("--keep: {} has no placement to keep", in_quotes(name));
    if (rpc.name == name) return static_cast<int>(names.size());
    names.push_back(rpc.name);
  }
  throw BadValue("--keep: there is no RPC named {}; {}", in_quotes(name), suggest(name, names));
}

}  // namespace

std::vector<Flag> search_flags() {
  return {{"strategy", "NAME", "auto by default; see `sim list strategies`"},
          kPluginFlag,
          {"budget", "TIME", "of the strategy; 5s by default, and none with --evaluations"},
          {"evaluations", "N", "stop after so many; the answer then does not depend on the threads"},
          {"seed", "N", "of the strategy's random numbers; 0 by default"},
          {"keep", "RPC", "leave this RPC as it is placed; repeatable", true},
          {"objective", "WHAT", "time, the default, or gpu-hours, which also chooses how many nodes to use"},
          {"headroom", "PERCENT", "of each device, that a plan must leave free; 0% by default"}};
}

int threads_of(const Arguments& arguments) {
  return static_cast<int>(arguments.count("threads", 1, kMostThreads).value_or(available_cores()));
}

search::Strategies load_strategies(const Arguments& arguments) {
  search::Strategies strategies;
  for (const std::string& library : arguments.all("plugin")) strategies.load(library);
  return strategies;
}

const search::Strategy& chosen_strategy(const Arguments& arguments, const search::Strategies& strategies) {
  if (const std::optional<std::string> name = arguments.text("strategy")) return strategies.find(*name);
  return strategies.all()[arguments.has("plugin") ? search::Strategies().all().size() : 0];
}

search::SearchSettings search_settings(const Arguments& arguments, const Scenario& scenario) {
  constexpr std::int64_t kMost = std::int64_t{1} << 53;
  search::SearchSettings settings{.margin = parse_flag(arguments, "headroom", parse_margin).value_or(0)};
  search::RunSettings& run = settings.run;
  run.objective =
      parse_flag(arguments, "objective", parse_enum<search::Objective>).value_or(search::Objective::time);
  run.evaluations = arguments.count("evaluations", 1, kMost);
  run.budget = parse_flag(arguments, "budget", parse_budget);
  if (!run.budget && !run.evaluations) run.budget = kDefaultBudget;
  run.seed = arguments.count("seed", 0, kMost).value_or(0);
  for (const std::string& name : arguments.all("keep")) settings.kept.push_back(kept_rpc(name, scenario));
  return settings;
}

}  // namespace sim::cli
