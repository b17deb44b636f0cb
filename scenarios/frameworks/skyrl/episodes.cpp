// See agent_loop in train/generators/skyrl_gym_generator.py. A turn starts while the episode is no longer
// than max_input_length, and generates up to max_generate_length.
#include "scenarios/frameworks/skyrl/episodes.h"

namespace sim::skyrl {
namespace {

constexpr std::string_view kTurnKey = "generator.sampling_params.max_generate_length";
constexpr std::string_view kWorkersKey = "environment.skyrl_gym.max_env_workers";
/// The pool of threads starts them only as they are needed, so this many are no limit.
constexpr int kWorkersOutOfReach = 100'000;

struct Caps {
  int turns = 1;
  int each_turn = 0;
  int episode = 0;  ///< All that follows the longest prompt.
};

struct Shares {
  int response = 0;
  int tool_result = 0;

  bool operator==(const Shares&) const = default;
};

/// SkyRL caps the sum, and a scenario each part. So that the longest episode stays as long, the model gets
/// half, or one whole turn if that is more, and the tools get the rest.
Shares shares_of(const Caps& caps, std::optional<int> chosen_result = {}) {
  const std::int64_t all_turns = std::int64_t{caps.turns} * caps.each_turn;
  const std::int64_t own = std::min<std::int64_t>(all_turns, std::max(caps.each_turn, caps.episode / 2));
  const std::int64_t calls = caps.turns - 1;
  const int result = chosen_result.value_or(static_cast<int>((caps.episode - own) / calls));
  const std::int64_t left = caps.episode - calls * result;
  return {static_cast<int>(std::clamp<std::int64_t>(left, caps.each_turn, all_turns)), result};
}

void write_tools(int turns, int result, Draft& draft) {
  const int usual_turns = std::max(2, turns / 3);
  const int usual_result = static_cast<int>(divide_rounding_up(result, 4));
  draft.assume("workload.turns.mean", fmt::format("{}, 1/3 of the cap or at least 2", usual_turns));
  draft.assume("workload.tool_length.max",
               fmt::format("{}, so that the longest episode is as long as SkyRL allows", result));
  draft.assume("workload.tool_length.mean", fmt::format("{}, 1/4 of the cap", usual_result));
  draft.set_turns({usual_turns, turns}, {usual_result, result});
}

}  // namespace

int import_episodes(Input& input, int context, Draft& draft) {
  Settings& s = input.settings;
  int prompt = s.count("trainer.max_prompt_length", 512);
  Caps caps{.turns = s.count("generator.max_turns", 1), .each_turn = s.count(std::string(kTurnKey), 1024)};
  const int longest_input = s.count("generator.max_input_length", prompt);
  if (caps.turns == 1 ? longest_input != prompt : longest_input < prompt)
    draft.expect_refusal(
        "generator.max_input_length must equal trainer.max_prompt_length, or with several turns be no less");
  // SkyRL's generator makes one turn of a batched call, so only another generator has a use for both keys.
  const bool batches_turns = s.flag("generator.batched", false) && caps.turns > 1;
  if (batches_turns && input.has_code_of_its_own()) {
    draft.note(
        "generator.batched is left out: beside max_turns, the module is taken to have a generator of its "
        "own");
  } else if (batches_turns) {
    draft.note("generator.max_turns is left out: with generator.batched an episode has one turn");
    caps.turns = 1;
  }
  caps.episode = caps.each_turn + (caps.turns > 1 ? std::max(0, longest_input - prompt) : 0);
  // Harbor's agent has limits of its own: see examples/train_integrations/harbor/harbor_trial_config.
  const bool is_harbor = mentions(input.entry, {"main_harbor"});
  if (is_harbor) {
    caps.turns = s.count("harbor_trial_config.agent.kwargs.max_turns", 32);
    caps.episode = std::max(2, (context > 0 ? context : 32768) - prompt);
    caps.each_turn = caps.turns > 1 ? caps.episode / 2 : caps.episode;
  }
  if (context > 0 && prompt + caps.episode > context) {
    prompt = prompt < context ? prompt : std::max(1, context / 2);
    caps.episode = std::max(1, context - prompt);
    caps.each_turn = std::min(caps.each_turn, caps.episode);
    draft.note(
        fmt::format("max_model_len cuts responses short; they are taken to end by {} tokens", caps.episode));
  }
  caps.turns = std::min(draft.chosen_longest("turns").value_or(caps.turns), caps.each_turn);
  if (caps.turns <= 1) {
    draft.set_lengths(prompt, caps.each_turn, false);
    return prompt + caps.each_turn;
  }
  const Shares shares = shares_of(caps, draft.chosen_longest("tool_length"));
  draft.set_lengths(prompt, shares.response, false);
  write_tools(caps.turns, shares.tool_result, draft);
  // Without a pool of threads, the steps of the environments run one at a time. Other generators do not use
  // it.
  if (const int workers = s.count(std::string(kWorkersKey), 32, 0);
      workers < kWorkersOutOfReach && !is_harbor && !batches_turns)
    draft.section("workload").set("tool_concurrency", Node::integer(std::max(1, workers)));
  if (s.flag("generator.step_wise_trajectories", false) && !s.flag("generator.merge_stepwise_output", false))
    draft.list_as_not_modelled("generator.step_wise_trajectories", "true");
  return prompt + caps.episode;
}

void add_episodes(const Workload& workload, Overrides& out) {
  const int prompt = std::max(1, workload.prompt_length.value().max);
  const Shares planned{workload.response_length.value().max, workload.tool_length.max};
  Caps caps{.turns = workload.turns.max,
            .each_turn = static_cast<int>(divide_rounding_up(planned.response, workload.turns.max)),
            .episode = workload.flattened().response_length.value().max};
  if (caps.turns > 1 && planned.response > caps.episode / 2 && shares_of(caps) != planned)
    caps.each_turn = planned.response;
  out.add("trainer.", "max_prompt_length", prompt);
  out.add("", kTurnKey, caps.each_turn);
  out.add("generator.", "max_turns", caps.turns);
  out.add("generator.", "max_input_length", prompt + caps.episode - caps.each_turn);
  if (caps.turns == 1) return;
  out.add("generator.", "batched", false);
  out.add("", kWorkersKey, workload.tool_concurrency.value_or(kWorkersOutOfReach));
}

}  // namespace sim::skyrl
