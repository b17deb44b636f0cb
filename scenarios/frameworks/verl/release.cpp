#include "scenarios/frameworks/verl/release.h"

#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// The newest release whose defaults are known. Its behaviour is taken to be that of the last in kReleases.
constexpr Release kNewestDefaults{0, 10, 0};

/// A printed config does not name its release, but each release added keys. These are from the tags' configs
/// for FSDP and for Megatron, and every later release has them too.
std::optional<Release> release_by_its_keys(const Settings& printed) {
  constexpr auto kFirstWith = std::to_array<std::pair<Release, std::string_view>>({
      {{0, 9, 0}, "trainer.use_v1"},
      {{0, 8, 0}, "distillation.enabled"},
      {{0, 7, 1}, "reward.reward_model"},
      {{0, 7, 0}, "actor_rollout_ref.actor.tau_pos"},
      {{0, 6, 1}, "transfer_queue"},
      {{0, 6, 0}, "ray_kwargs"},
      {{0, 5, 0}, "algorithm._target_"},
      {{0, 4, 1}, "actor_rollout_ref.actor.policy_loss"},
      {{0, 4, 0}, "algorithm.pf_ppo"},
      {{0, 3, 0}, "actor_rollout_ref.rollout.val_kwargs"},
      {{0, 2, 0}, "trainer.critic_warmup"},
  });
  for (const auto& [release, key] : kFirstWith) {
    if (printed.has(key)) return release;
  }
  return std::nullopt;
}

}  // namespace

Release parse_known_release(std::string_view text) {
  const Release release = parse_release(text);
  if (release < Release{0, 3, 0} || release[0] > kNewestDefaults[0] || release[1] > kNewestDefaults[1])
    throw BadValue(
        "the defaults of 0.3 to {} are known; for another, import the config that verl prints at start-up",
        release_text(kNewestDefaults));
  return release;
}

Release settle_release(const Input& input, const ImportOptions& options, Draft& draft) {
  std::optional<Release> release = draft.chosen_release();
  if (release && !options.release) return *release;  // --set writes it.
  if (!release && input.has_every_default) {
    release = release_by_its_keys(input.settings);
    if (release)
      draft.assume("software.verl",
                   fmt::format("{}, by the keys that the config has", release_text(*release)));
  }
  if (release) {
    draft.section("software").set("verl", Node::text(release_text(*release)));
  } else if (!input.has_every_default) {
    draft.assume("software.verl", fmt::format("defaults are those of verl {}; --verl-version chooses another",
                                              release_text(kNewestDefaults)));
  }
  return release.value_or(kNewestDefaults);
}

}  // namespace sim::verl
