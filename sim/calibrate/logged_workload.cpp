#include "sim/calibrate/logged_workload.h"

#include "scenarios/format/sections.h"
#include "scenarios/frameworks/common/roles.h"
#include "sim/base/statistics.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr double kMostLoggedRounds = 1 << 16;
constexpr double kLongestLoggedCall = 1e6;

double rounded_to(double value, double unit) { return std::round(value / unit) / (1 / unit); }

/// Gives the figure of each step that has it.
template <class Figure>
std::vector<double> figures_of(std::span<const LoggedStep> steps, Figure figure) {
  std::vector<double> figures;
  for (const LoggedStep& step : steps) {
    if (const std::optional<double> found = std::invoke(figure, step); found >= 0) figures.push_back(*found);
  }
  return figures;
}

class WorkloadWriter {
 public:
  WorkloadWriter(const Scenario& scenario, std::span<const LoggedStep> steps, Node& document,
                 std::vector<std::string>& warnings)
      : logged_(scenario),
        generate_(*Roles(scenario).generate),
        steps_(steps),
        document_(document),
        warnings_(warnings) {}

  void write_all() {
    const int longest_response = workload().flattened().response_length->max;
    write_turns();
    if (workload().turns.max > 1) write_tool_time();
    if (const auto prompts = lengths("prompt_length", &LoggedStep::prompts, workload().prompt_length->max,
                                     LengthGroups::of_prompts(workload()))) {
      workload().prompt_length = prompts;
      write("prompt_length");
    }
    if (const auto responses = lengths("response_length", &LoggedStep::responses, longest_response,
                                       LengthGroups::of_responses(workload())))
      write_responses(*responses);
    write_filter();
  }

 private:
  Workload& workload() { return logged_.workload; }
  void write(std::string_view key) {
    set_at(document_, {"workload", key}, *write_workload(logged_).find(key));
  }
  void warn_of_no(std::string_view key) {
    warnings_.push_back(fmt::format("the log has no {}, so the scenario's stays", key));
  }

  std::optional<Lengths> lengths(std::string_view key, LoggedLengths LoggedStep::*which, int cap,
                                 const LengthGroups& groups) {
    std::optional<Lengths> found = logged_lengths(steps_, which, cap, groups);
    const auto passes_the_cap = [&](const LoggedStep& step) { return (step.*which).mean > cap; };
    if (!found && std::ranges::any_of(steps_, passes_the_cap)) {
      warnings_.push_back(
          fmt::format("the log's mean {0} is above the scenario's cap of {1}, so the scenario's stays; raise "
                      "workload.{0}.max",
                      key, cap));
    } else if (!found) {
      warn_of_no(key);
    }
    if (found && found->max > cap)
      warnings_.push_back(
          fmt::format("the log has a {} of {}, above the scenario's {}", key, found->max, cap));
    return found;
  }

  void write_turns() {
    const std::vector<double> means = figures_of(steps_, [](const LoggedStep& step) {
      return step.turns.mean >= 1 ? std::optional(step.turns.mean) : std::nullopt;
    });
    const std::vector<double> most =
        figures_of(steps_, [](const LoggedStep& step) { return step.turns.longest; });
    if (means.empty() || most.empty() || mean_of(means) > std::ranges::max(most) ||
        std::ranges::max(most) > workload().flattened().response_length->max) {
      if (workload().turns.max > 1) warn_of_no("turns");
      return;
    }
    const Lengths turns{.mean = rounded_to(mean_of(means), 0.01),
                        .max = static_cast<int>(std::ceil(std::ranges::max(most)))};
    if (workload().turns.max > 1) {
      workload().turns = turns;
      write("turns");
    } else if (turns.max > 1) {
      warnings_.push_back(fmt::format(
          "the log has {} turns an episode, and the scenario one; give workload.turns and tool_length",
          turns.mean));
    }
  }

  /// An episode's calls together bound its longest, and so does the scenario's timeout.
  ///   mean latency = an episode's mean time at tools / (mean turns - 1)
  void write_tool_time() {
    const std::vector<double> means = figures_of(steps_, &LoggedStep::mean_at_tools);
    const std::vector<double> most = figures_of(steps_, &LoggedStep::most_at_tools);
    const double calls = workload().turns.mean - 1;
    if (means.empty() || most.empty() || mean_of(means) >= calls * kLongestLoggedCall)
      return warn_of_no("tool_time");
    const auto in_milliseconds = [](double seconds) {
      return to_duration(Seconds(rounded_to(std::min(seconds, kLongestLoggedCall), 0.001)));
    };
    Latency& latency = workload().tool_time;
    const bool is_fixed = latency.mean == latency.max && latency.max > Duration();
    latency.mean = in_milliseconds(mean_of(means) / calls);
    const Duration seen = std::max(latency.mean, in_milliseconds(std::ranges::max(most)));
    latency.max = latency.max > latency.mean ? std::min(latency.max, seen) : seen;
    if (is_fixed) latency.max = latency.mean;
    write("tool_time");
    if (workload().tool_concurrency)
      warnings_.emplace_back(
          "the log's tool_time includes any wait for a free tool, which tool_concurrency adds again");
  }

  /// The model's own tokens are what the tools' results leave of the logged responses.
  void write_responses(Lengths responses) {
    const Lengths& turns = workload().turns;
    const Lengths& result = workload().tool_length;
    if (turns.max > 1 && result.max > 0) {
      responses.mean = rounded_to(responses.mean - (turns.mean - 1) * result.mean, 0.1);
      const double longest = responses.max - (turns.max - 1.0) * result.max;
      if (responses.mean < 1 || longest < responses.mean)
        throw BadValue(
            "the log's responses are too short for its turns with the scenario's tool_length; lower that");
      responses.max = static_cast<int>(longest);
      if (responses.at_max)
        responses.at_max = std::min(*responses.at_max, 0.99 * responses.mean / responses.max);
      warnings_.emplace_back(
          "the log counts the tools' results as part of a response, so the scenario's tool_length stays");
    }
    workload().response_length = responses;
    write("response_length");
  }

  ///   filtered = rejected groups / (those + the trained + the surplus)
  void write_filter() {
    const std::vector<double> rejected = figures_of(steps_, &LoggedStep::filtered_groups);
    if (!rejected.empty() && generate_.workload.rounds == 1) {
      double passed = 0;
      for (const LoggedStep& step : steps_) passed += workload().prompts + std::max(0.0, step.surplus_groups);
      const double all_rejected = std::accumulate(rejected.begin(), rejected.end(), 0.0);
      workload().filtered = std::min(0.999, rounded_to(1 - passed / (all_rejected + passed), 0.001));
      write("filtered");
    } else if (generate_.workload.filtered > 0) {
      warn_of_no("count of filtered groups");
    } else if (const std::optional<int> rounds = logged_rounds(steps_);
               rounds && !generate_.stream && rounds != generate_.workload.rounds) {
      set_at(document_, {"rpcs", generate_.name, "rounds"}, Node::integer(*rounds));
      if (Node* own = document_.find("rpcs")->find(generate_.name)->find("workload")) own->erase("rounds");
    }
  }

  Scenario logged_;
  const Rpc& generate_;
  std::span<const LoggedStep> steps_;
  Node& document_;
  std::vector<std::string>& warnings_;
};

}  // namespace

std::optional<Lengths> logged_lengths(std::span<const LoggedStep> steps, LoggedLengths LoggedStep::*which,
                                      int cap, const LengthGroups& groups) {
  const int sequences = groups.count();
  double mean = 0;
  double usual_longest = 0;
  double cut_off = 0;
  Lengths lengths{.max = cap};
  for (const LoggedStep& step : steps) {
    const LoggedLengths& logged = step.*which;
    const double longest =
        logged.is_rough ? std::min<double>(logged.longest.value_or(cap), cap) : logged.longest.value_or(cap);
    if (logged.mean < 1 || longest < logged.mean || longest > kLongestLength) return std::nullopt;
    const double weight = 1.0 / static_cast<double>(steps.size());
    mean += weight * logged.mean;
    usual_longest += weight * longest;
    // A log rounds the share, but at least the longest sequence has reached the cap.
    if (longest >= cap)
      cut_off += weight * std::max(logged.share_at_longest, 1.0 / static_cast<double>(sequences));
    lengths.max = std::max(lengths.max, static_cast<int>(longest));
  }
  lengths.mean = std::min<double>(rounded_to(mean, 0.1), lengths.max);
  if (lengths.is_fixed()) return Lengths::fixed(lengths.max);
  if (cut_off * static_cast<double>(sequences) > 0.5) {
    if ((steps.front().*which).is_rough) return lengths;
    lengths.at_max = std::min(std::max(rounded_to(cut_off, 1e-6), 1e-6), 0.99 * lengths.mean / lengths.max);
  } else {
    lengths.spread = rounded_to(spread_for_longest(lengths, groups, usual_longest), 0.001);
  }
  return lengths;
}

std::optional<int> logged_rounds(std::span<const LoggedStep> steps) {
  const std::vector<double> rounds = figures_of(steps, &LoggedStep::rounds);
  if (rounds.empty()) return std::nullopt;
  return static_cast<int>(std::lround(std::clamp(mean_of(rounds), 1.0, kMostLoggedRounds)));
}

void write_logged_workload(const Scenario& scenario, std::span<const LoggedStep> steps, Node& document,
                           std::vector<std::string>& warnings) {
  WorkloadWriter(scenario, steps, document, warnings).write_all();
}

}  // namespace sim
