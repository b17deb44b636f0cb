// The batch, its lengths and its turns. See algorithms/grpo.py and experience/rollouts.py.
#include "scenarios/frameworks/common/log.h"
#include "scenarios/frameworks/nemo_rl/job.h"
#include "scenarios/frameworks/nemo_rl/nemo_rl.h"

namespace sim::nemo_rl {
namespace {

// Where a prompt and its response share one limit, the prompt is taken to have a quarter of it, up to this.
constexpr int kAssumedLongestPrompt = 512;
constexpr int kAssumedLongestResult = 256;

/// Gives the largest of the steps' mean prompts, which is all that a log tells of their lengths.
std::optional<int> prompt_in_the_log(const Job& job, int total) {
  double most = 0;
  if (job.input.is_a_log) {
    for (const LoggedStep& step : read_steps(job.s.source()).steps) most = std::max(most, step.prompts.mean);
  }
  return most >= 1 && most < total - 1 ? std::optional(static_cast<int>(std::ceil(most))) : std::nullopt;
}

/// NeMo RL limits a whole sequence, and a scenario each part. The two caps never add up to more than `total`.
int longest_prompt(const Job& job, int total, int new_tokens) {
  const int allowed = job.s.count("data.max_input_seq_length", total);
  if (const std::optional<int> chosen = job.draft.chosen_longest("prompt_length")) return *chosen;
  const int response = job.draft.chosen_longest("response_length").value_or(new_tokens);
  if (response < total) return std::min(allowed, total - response);
  if (allowed < total) return allowed;
  const std::optional<int> logged = prompt_in_the_log(job, total);
  const int prompt = logged.value_or(std::clamp(total / 4, 1, kAssumedLongestPrompt));
  job.draft.assume("workload.prompt_length.max",
                   fmt::format("{} of the {} tokens that a prompt and its response share{}", prompt, total,
                               logged ? ", the most that the log has in the mean" : ""));
  return prompt;
}

/// NeMo Gym leaves the turns to its agents, whose limits are mostly in files of its own.
int most_turns(const Job& job) {
  const int turns = job.s.count(job.own_key("max_rollout_turns"), 1);
  if (!job.s.flag("env.should_use_nemo_gym", false)) return turns;
  int most = 0;
  for (const std::string& key : job.s.keys()) {
    if (key.starts_with("env.nemo_gym.") && mentions(key, {".agent_max_turns$", ".max_steps$"}))
      most = std::max(most, job.s.count(key, 0, 0));
  }
  if (most == 0) job.draft.assume("workload.turns", "1, though the agents of NeMo Gym may take more");
  return std::max(most, 1);
}

/// Gives the tokens that the environment's answers take of `room` at most. They get no more than half.
int add_turns(const Job& job, int turns, int room) {
  if (turns <= 1) return 0;
  const int result = job.draft.chosen_longest("tool_length")
                         .value_or(std::min(kAssumedLongestResult, room / 2 / (turns - 1)));
  const int usual_turns = std::max(2, turns / 3);
  const int usual_result = (result + 1) / 2;
  job.draft.assume("workload.turns.mean", fmt::format("{}, 1/3 of the cap or at least 2", usual_turns));
  job.draft.assume("workload.tool_length",
                   fmt::format("{}, and at most {}; the environment decides it", usual_result, result));
  job.draft.set_turns({usual_turns, turns}, {usual_result, result});
  return static_cast<int>(std::min<std::int64_t>(std::int64_t{turns - 1} * result, room - 1));
}

}  // namespace

int minibatches_of(const Job& job, const std::string& section) {
  const std::string key = section + "train_global_batch_size";
  const std::int64_t sequences = std::int64_t{job.prompts} * job.samples;
  const int each = job.required(key);
  if (sequences % each != 0 || sequences > kMostSequences)
    throw job.s.error_at(
        key, sequences > kMostSequences
                 ? fmt::format("a step may have at most {} sequences", kMostSequences)
                 : fmt::format("NeMo RL needs this to divide the {} sequences of a step", sequences));
  return static_cast<int>(sequences / each);
}

void add_workload(Job& job, int context) {
  Node& workload = job.draft.section("workload");
  job.prompts = job.s.count(job.own_key("num_prompts_per_step"), 32);
  workload.set("prompts", Node::integer(job.prompts));
  job.samples = job.s.count(job.own_key("num_generations_per_prompt"), 16);
  set_unless(workload, "samples_per_prompt", job.samples, 1);
  set_unless(workload, "minibatches", minibatches_of(job, "policy."), 1);
  if (job.is_ppo) set_unless(workload, "epochs", job.s.count("ppo.ppo_epochs", 4), 1);

  int total = job.required("policy.max_total_sequence_length");
  if (context > 0) total = std::min(total, context);
  const int new_tokens = job.s.count(generation_key("max_new_tokens"), total);
  const int prompt = longest_prompt(job, total, new_tokens);
  const int room = std::max(1, total - prompt);
  const int turns = job.draft.chosen_longest("turns").value_or(std::min(most_turns(job), room / 2 + 1));
  const int results = add_turns(job, turns, room);
  // max_new_tokens holds for each turn.
  const auto response =
      static_cast<int>(std::min<std::int64_t>(std::int64_t{new_tokens} * std::max(1, turns), room - results));
  job.draft.set_lengths(prompt, response, job.s.flag(generation_key("ignore_eos"), false));
  job.longest = prompt + response + results;
}

/// See dynamic_sampling in algorithms/grpo.py.
void add_rounds(const Job& job) {
  const std::string key = job.own_key("batch_multiplier");
  const double generated = std::floor(job.prompts * job.s.number(key, 1));
  if (generated < 1 || generated > kMostSequences) throw job.s.error_at(key, "this leaves no usable batch");
  const auto prompts = static_cast<std::int64_t>(generated);
  const std::int64_t rounds = divide_rounding_up(job.prompts, prompts);
  Node& rpcs = job.draft.section("rpcs");
  if (prompts != job.prompts) set_at(rpcs, {"generate", "workload", "prompts"}, Node::integer(prompts));
  if (rounds > 1) set_at(rpcs, {"generate", "rounds"}, Node::integer(rounds));
  job.draft.assume(
      "rpcs.generate.rounds",
      fmt::format("{}, though dynamic sampling generates again until the batch is full", rounds));
}

}  // namespace sim::nemo_rl
