#include "sim/cli/search_flags.h"

#include "sim/base/quantity_text.h"

namespace sim::cli {
namespace {

double parse_margin(const std::string& text) {
  if (text != "0" && !text.ends_with('%')) throw BadValue("expected a percentage, such as 5%");
  const double percent = parse_number(text.substr(0, text.find('%')));
  if (percent < 0 || percent >= 100) throw BadValue("{} is out of range; use 0% to 99%", in_quotes(text));
  return percent / 100;
}

}  // namespace

std::vector<Flag> search_flags() {
  return {
      {"strategy", "NAME", "auto by default; see `sim list strategies`"},
      kPluginFlag,
      {"budget", "TIME", "of the search, costing included; by default up to 3s, and none with --evaluations"},
      {"evaluations", "N", "stop after so many; the answer then does not depend on the threads"},
      {"seed", "N", "of the strategy's random numbers; 0 by default"},
      {"keep", "RPC", "leave this RPC as it is placed; repeatable", true},
      {"objective", "WHAT",
       "time, the default; or gpu-hours or cost, which also choose how many nodes to use"},
      {"headroom", "PERCENT", "of each device, that a plan must leave free; by default 5% if any plan can"}};
}

std::vector<std::filesystem::path> plugins_of(const Arguments& arguments) {
  const std::vector<std::string> libraries = arguments.all("plugin");
  return {libraries.begin(), libraries.end()};
}

api::SearchMethod search_method(const Arguments& arguments) {
  return {
      .strategy = arguments.text("strategy"),
      .plugins = plugins_of(arguments),
      .budget = parse_flag(arguments, "budget", parse_duration),
      .evaluations = arguments.count("evaluations"),
      .seed = arguments.count("seed").value_or(0),
      .keep = arguments.all("keep"),
      .objective =
          parse_flag(arguments, "objective", parse_enum<search::Objective>).value_or(search::Objective::time),
      .headroom = parse_flag(arguments, "headroom", parse_margin)};
}

}  // namespace sim::cli
