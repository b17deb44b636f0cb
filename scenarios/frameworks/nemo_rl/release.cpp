// Which release a job is of.
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

/// A config does not name its release, but each release added keys. These are from the tags' examples.
constexpr auto kFirstWith = std::to_array<std::pair<Release, std::string_view>>({
    {kAfterTheLastTag, "policy.generation.val_temperature"},
    {kAfterTheLastTag, "policy.generation.trtllm_cfg"},
    {kAfterTheLastTag, "async_rl"},
    {kAfterTheLastTag, "ppo.async_ppo"},
    {{0, 7}, "policy.generation.port_range_low"},
    {{0, 7}, "ppo"},
    {{0, 6}, "grpo.val_at_end"},
    {{0, 6}, "policy.generation.sglang_cfg"},
    {{0, 5}, "loss_fn.force_on_policy_ratio"},
    {{0, 4}, "grpo.max_num_epochs"},
    {{0, 4}, "grpo.async_grpo"},
    {{0, 3}, "policy.generation.colocated"},
    {{0, 3}, "policy.megatron_cfg"},
    {{0, 2}, "policy.dtensor_cfg"},
    {{0, 1}, "grpo"},
});

/// Gives the release that follows `words` in the text.
std::optional<Release> release_after(std::string_view words, std::string_view text) {
  const std::size_t found = text.find(words);
  if (found == std::string_view::npos) return std::nullopt;
  text.remove_prefix(found + words.size());
  text = text.substr(0, text.find_first_not_of("0123456789."));
  if (text.ends_with('.')) text.remove_suffix(1);
  try {
    return parse_release(text);
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

/// Only a config that has the sections that no job does without can tell a release by the keys that it lacks.
std::optional<Release> release_by_its_keys(const Job& job) {
  const bool is_complete = job.input.is_whole && job.s.has("logger") && job.s.has("checkpointing") &&
                           job.s.has(job.own_key("val_period"));
  for (const auto& [release, key] : kFirstWith) {
    if (job.s.has(key))
      return is_complete || release == kAfterTheLastTag ? std::optional(release) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Release settle_release(Job& job) {
  const std::string_view text = job.s.source().text;
  Node& software = job.draft.section("software");
  std::optional<Release> release = job.draft.chosen_release();
  if (!release) release = release_after("# The plan is for NeMo RL ", text);  // An export says so.
  if (!release) {
    release = release_by_its_keys(job);
    if (release)
      job.draft.assume(
          "software.nemo-rl",
          fmt::format("{}{}, by the keys that the config has", release_text(*release),
                      release == kAfterTheLastTag ? ", which stands for any source after 0.7.0" : ""));
  }
  if (release) software.set("nemo-rl", Node::text(release_text(*release)));
  std::optional<Release> vllm = job.input.is_a_log ? release_after("LLM engine (v", text) : std::nullopt;
  if (!vllm && release >= kAfterTheLastTag) vllm = Release{0, 25, 1};  // See pyproject.toml.
  if (vllm && (job.backend == "vllm" || job.backend == "dynamo"))
    software.set("vllm", Node::text(release_text(*vllm)));
  return release.value_or(kReleases.back().release);
}

}  // namespace sim::nemo_rl
