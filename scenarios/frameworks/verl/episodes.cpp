// See experimental/agent_loop/tool_agent_loop.py.
#include "scenarios/frameworks/verl/episodes.h"

#include "scenarios/frameworks/verl/engines.h"

namespace sim::verl {
namespace {

// This is the cap of verl-recipe's ReTool.
constexpr int kAssumedMostTurns = 16;
/// verl cuts a tool's result by its characters.
constexpr int kCharactersOfAToken = 4;

std::string turn_key(std::string_view name) { return rollout_key(fmt::format("multi_turn.{}", name)); }

bool is_multi_turn(Settings& s, Draft& draft) {
  const std::string key = rollout_key("agent.default_agent_loop");
  const std::string loop = s.text(key, "single_turn_agent");
  if (!mentions(loop, {"tool_agent$", "single_turn_agent$"})) draft.list_as_not_modelled(key, loop);
  return s.flag(turn_key("enable"), false) || loop.ends_with("tool_agent");
}

/// A limit of 0 is none. A tool's result is a user's turn, and one lies between each two of the model's.
int most_turns(Settings& s, Draft& draft) {
  int most = s.count(s.first_of({turn_key("max_assistant_turns"), turn_key("max_turns")}), 0, 0);
  if (const int results = s.count(turn_key("max_user_turns"), 0, 0);
      results > 0 && (most == 0 || results < most))
    most = results + 1;
  if (most > 0) return most;
  draft.assume("workload.turns.max", fmt::format("{}, though verl has no limit", kAssumedMostTurns));
  return kAssumedMostTurns;
}

int longest_result(Settings& s) {
  const std::int64_t characters = std::int64_t{s.count(turn_key("max_tool_response_length"), 256, 0)} *
                                  s.count(turn_key("max_parallel_calls"), 1);
  return static_cast<int>(
      std::min<std::int64_t>(divide_rounding_up(characters, kCharactersOfAToken), kLongestLength));
}

}  // namespace

int import_episodes(Settings& settings, Draft& draft, int response_length) {
  if (!is_multi_turn(settings, draft)) return response_length;
  // verl caps the sum, and a scenario each part. So that the longest episode stays as long, the tools get no
  // more than half.
  const int room = response_length / 2;
  const int turns = draft.chosen_longest("turns").value_or(std::min(most_turns(settings, draft), room + 1));
  if (turns <= 1) return response_length;
  const int allowed = longest_result(settings);
  const int result = draft.chosen_longest("tool_length").value_or(std::min(allowed, room / (turns - 1)));
  const int usual_turns = std::max(2, turns / 3);
  const int usual_result = static_cast<int>(divide_rounding_up(result, 2));

  draft.assume("workload.turns.mean", fmt::format("{}, 1/3 of the cap or at least 2", usual_turns));
  draft.assume("workload.tool_length.max",
               result < allowed ? fmt::format("{}, so that the tools fill at most half a response", result)
                                : fmt::format("{}, at {} characters a token", result, kCharactersOfAToken));
  draft.assume("workload.tool_length.mean", fmt::format("{}, half the cap", usual_result));
  draft.set_turns({usual_turns, turns}, {usual_result, result});
  draft.assume("workload.tool_concurrency", "unlimited; a limit would be in the tools' own config");

  // tools = (turns - 1) x result
  const std::int64_t tools = std::int64_t{turns - 1} * result;
  if (tools > room)
    draft.note(fmt::format("verl ends an episode at {} tokens, but these turns and tools can reach {}",
                           response_length, response_length - room + tools));
  return response_length - static_cast<int>(std::min<std::int64_t>(tools, room));
}

void add_episodes(const Workload& workload, Overrides& out) {
  if (workload.turns.max == 1) return;
  out.add(rollout_key("agent."), "default_agent_loop", "tool_agent");
  out.add(turn_key(""), "enable", true);
  out.add(turn_key(""), "max_assistant_turns", workload.turns.max);
  out.add(turn_key(""), "max_tool_response_length",
          std::max(1, workload.tool_length.max) * kCharactersOfAToken);
  if (workload.tool_concurrency)
    out.warnings.push_back(
        fmt::format("verl has no key for tool_concurrency; limit the tools to {} calls in their own config",
                    *workload.tool_concurrency));
}

}  // namespace sim::verl
