// See configs/orchestrator.py, and verifiers/v1/configs/agent.py for the limits of an episode.
#include <algorithm>

#include "scenarios/frameworks/common/roles.h"
#include "scenarios/frameworks/prime_rl/job.h"

namespace sim::prime_rl {
namespace {

// No key tells these. They are what the other importers assume.
constexpr int kAssumedPromptCap = 1024;
constexpr int kAssumedMostTurns = 16;

/// What one environment allows an episode. A limit of 0 is none.
struct EpisodeLimits {
  int samples = 1;
  int least_turns = 1;
  int turns = 0;
  bool has_tools = false;
  int tokens_of_a_turn = 0;
  int generated_tokens = 0;
  int all_tokens = 0;
  bool has_a_gate = false;
};

/// `keys` are the environment's own. Each agent has a table under a name of the environment's choosing.
EpisodeLimits limits_of(Settings& s, const std::string& prefix, std::span<const std::string> keys) {
  const std::string cap = "sampling.max_completion_tokens";
  EpisodeLimits limits{
      .samples = s.count(s.first_of({prefix + "group_size", "orchestrator.group_size"}), 1),
      .tokens_of_a_turn = s.count(s.first_of({prefix + cap, "orchestrator.train." + cap}), 0)};
  const auto lower_to = [&](int& limit, const std::string& key) {
    if (const int given = s.count(key, 0, -1); given > 0) limit = limit > 0 ? std::min(limit, given) : given;
  };
  for (const std::string& key : keys) {
    if (key.ends_with(".max_turns")) lower_to(limits.turns, key);
    if (key.ends_with(".min_turns")) limits.least_turns = s.count(key, 1, 0);
    if (key.ends_with(".max_output_tokens")) lower_to(limits.generated_tokens, key);
    if (key.ends_with(".max_total_tokens")) lower_to(limits.all_tokens, key);
    // The harness `null` brings no tools, and reads as a key without a value.
    limits.has_tools |= (key.ends_with("harness.id") && s.has(key)) || mentions(key, {".tools."});
    limits.has_a_gate |= mentions(key, {".curriculum.gates."});
  }
  return limits;
}

/// A mix of environments is taken for one that has the widest of their limits.
EpisodeLimits widest_limits(const ImportedParts& job) {
  Settings& s = job.settings;
  const std::string sources = "orchestrator.train.source.";
  std::map<std::string, std::vector<std::string>> keys_by_prefix;
  for (const std::string& key : s.keys()) {
    if (key.starts_with(sources))
      keys_by_prefix[key.substr(0, key.find('.', sources.size())) + '.'].push_back(key);
  }
  if (keys_by_prefix.empty()) keys_by_prefix[sources];
  std::optional<EpisodeLimits> widest;
  for (const auto& [prefix, keys] : keys_by_prefix) {
    const EpisodeLimits own = limits_of(s, prefix, keys);
    if (!widest) widest = own;
    const auto is_open_ended = [](const EpisodeLimits& one) { return one.has_tools && one.turns == 0; };
    if (own.samples != widest->samples || own.turns != widest->turns || own.has_tools != widest->has_tools ||
        own.tokens_of_a_turn != widest->tokens_of_a_turn)
      job.draft.note("the environments differ, and all are taken to have the widest of their limits");
    widest->turns = is_open_ended(own) || is_open_ended(*widest) ? 0 : std::max(widest->turns, own.turns);
    widest->samples = std::max(widest->samples, own.samples);
    widest->has_tools |= own.has_tools;
    widest->has_a_gate |= own.has_a_gate;
    for (const auto limit :
         {&EpisodeLimits::tokens_of_a_turn, &EpisodeLimits::generated_tokens, &EpisodeLimits::all_tokens})
      (*widest).*limit =
          own.*limit == 0 || (*widest).*limit == 0 ? 0 : std::max(own.*limit, (*widest).*limit);
  }
  return *widest;
}

int at_most(int limit_or_none, int value) {
  return limit_or_none > 0 ? std::min(limit_or_none, value) : value;
}

int most_turns(const EpisodeLimits& limits, Draft& draft) {
  if (limits.turns > 0) return limits.turns;
  if (!limits.has_tools) {
    draft.assume("workload.turns", "1, though an environment's own code may take more");
    return 1;
  }
  draft.assume("workload.turns.max", fmt::format("{}, though the agent has no limit", kAssumedMostTurns));
  return kAssumedMostTurns;
}

void add_turns(Draft& draft, int turns, int least_turns, int result) {
  const int usual_turns = std::clamp(std::max(least_turns, (turns + 1) / 2), 2, turns);
  const int usual_result = static_cast<int>(divide_rounding_up(result, 3));
  draft.assume("workload.turns.mean", fmt::format("{}, about half the cap", usual_turns));
  draft.assume("workload.tool_length.max",
               fmt::format("{}, so that the longest episode fills a sequence", result));
  draft.assume("workload.tool_length.mean", fmt::format("{}, 1/3 of the cap", usual_result));
  draft.set_turns({usual_turns, turns}, {usual_result, result});
}

/// prime-rl caps a whole sequence, and a scenario each part. The parts are chosen to add up to no more.
void add_lengths(ImportedParts& job, const EpisodeLimits& limits) {
  Draft& draft = job.draft;
  const int whole = std::max(2, at_most(limits.all_tokens, at_most(job.context, job.packed_tokens)));
  const int turns =
      std::clamp(draft.chosen_longest("turns").value_or(most_turns(limits, draft)), 1, whole / 2);
  const int allowed = at_most(
      limits.generated_tokens,
      static_cast<int>(std::min<std::int64_t>(
          limits.tokens_of_a_turn > 0 ? std::int64_t{limits.tokens_of_a_turn} * turns : whole, whole)));
  const int prompt = draft.chosen_longest("prompt_length")
                         .value_or(std::clamp(turns == 1 && allowed < whole ? whole - allowed : whole / 4, 1,
                                              kAssumedPromptCap));
  const int room = std::max(1, whole - prompt);
  int response = std::min(allowed, room);
  int result = 0;
  if (turns > 1) {
    const std::optional<int> chosen = draft.chosen_longest("tool_length");
    // Unless something says how they share it, the model and the tools get half each.
    if (!chosen && limits.generated_tokens == 0) response = std::min(response, (room + 1) / 2);
    result = std::min(chosen.value_or((room - response) / (turns - 1)), (room - 1) / (turns - 1));
    response = std::min(response, room - (turns - 1) * result);
    add_turns(draft, turns, limits.least_turns, result);
  }
  draft.assume("workload.prompt_length.max", std::to_string(prompt));
  draft.set_lengths(prompt, response,
                    job.settings.flag("orchestrator.train.sampling.extra_body.ignore_eos", false));
  job.longest = prompt + response + (turns - 1) * result;
  if (allowed == whole && job.context > whole && limits.all_tokens == 0 && limits.tokens_of_a_turn != whole)
    draft.note(
        "episodes are taken to end at seq_len, where training cuts them, though the engines allow more");
}

/// Gives the samples of a step.
int batch_size(const ImportedParts& job, int samples) {
  Settings& s = job.settings;
  const std::string tokens = "orchestrator.token_batch_size";
  if (s.has(tokens) && !s.has("orchestrator.batch_size")) {
    const double groups = s.number(tokens, 0) / (job.longest / 3.0) / samples;
    const int prompts =
        static_cast<int>(std::clamp<double>(groups, 1, std::max(1, kMostSequences / samples)));
    job.draft.assume("workload.prompts",
                     fmt::format("{}, which fill token_batch_size at 1/3 of the caps", prompts));
    return prompts * samples;
  }
  job.refuse_if(s.raw(tokens).has_value(), "batch_size and token_batch_size exclude each other");
  const int batch = s.count("orchestrator.batch_size", 128);
  job.refuse_if(batch % samples != 0, "group_size must divide orchestrator.batch_size");
  return batch;
}

/// Up to 0.8.0 the count is fixed. After that it is the ceiling of a controller: see
/// orchestrator/concurrency.py.
int episodes_in_flight(const ImportedParts& job, int batch, int samples) {
  Settings& s = job.settings;
  const std::string key = "orchestrator.concurrency.max_inflight";
  constexpr int kUsualCeiling = 1024;
  if (job.release < kNewestKeys) {
    const double wanted = batch * s.number("orchestrator.oversampling_factor", 1);
    return s.count(key,
                   static_cast<int>(std::max<double>(samples, std::min<double>(wanted, kMostSequences))));
  }
  const int least = s.count("orchestrator.concurrency.min_inflight", 1);
  const int first = s.count("orchestrator.concurrency.initial_inflight", samples);
  const bool has_no_ceiling = is_none(s, key);
  const int most = s.count(key, has_no_ceiling ? std::max({kUsualCeiling, least, first}) : kUsualCeiling);
  job.refuse_if(std::max(least, first) > most,
                "max_inflight is below group_size, min_inflight or initial_inflight");
  if (has_no_ceiling || least != most)
    job.draft.assume("rpcs.generate.stream.concurrency",
                     fmt::format("{}, though prime-rl admits {} as the engines' caches hold", most,
                                 has_no_ceiling ? "as many" : "only as many"));
  return most;
}

}  // namespace

/// The gate counts finished work: it closes once two batches wait for a version. So the episodes in flight
/// come on top of those. See TARGET_LAG in orchestrator/orchestrator.py.
///   ahead = 1 + episodes in flight / batch
Stream import_workload(ImportedParts& job) {
  Settings& s = job.settings;
  const EpisodeLimits limits = widest_limits(job);
  Node& workload = job.draft.section("workload");
  workload.set("prompts", Node::integer(1));  // It is known only after the lengths, but is written first.
  set_unless(workload, "samples_per_prompt", limits.samples, 1);
  add_lengths(job, limits);
  const int batch = batch_size(job, limits.samples);
  workload.set("prompts", Node::integer(divide_rounding_up(batch, limits.samples)));
  if (limits.has_a_gate)
    job.draft.assume("workload.filtered", "0, though a curriculum's gate rejects groups");
  if (s.flag("orchestrator.train.filter_zero_advantages", true))
    job.draft.note("every sample is taken to be trained, though prime-rl drops those with no advantage");

  const int in_flight = episodes_in_flight(job, batch, limits.samples);
  Stream stream{.ahead = 1 + 1.0 * in_flight / batch, .concurrency = in_flight, .at_sync = AtSync::keep};
  if (const std::string age = "orchestrator.max_off_policy_steps"; s.number(age, 0) < kVersionsOutOfReach)
    stream.max_age = s.count(age, 8, 0);
  return stream;
}

}  // namespace sim::prime_rl
