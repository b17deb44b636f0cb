#include "scenarios/frameworks/verl/release.h"

#include "scenarios/frameworks/verl/behaviour.h"
#include "scenarios/frameworks/verl/keys.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// A whole config does not name its release, but each release added keys. These are from the tags' configs
/// for FSDP and for Megatron, and every later release has them too.
std::optional<Release> release_of_whole_config(Input& input) {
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
      {{0, 4, 0}, "actor_rollout_ref.actor.fsdp_config.offload_policy"},
      {{0, 3, 0}, "actor_rollout_ref.rollout.val_kwargs"},
      {{0, 1, 0}, "trainer.critic_warmup"},
  });
  const auto* first =
      std::ranges::find_if(kFirstWith, [&](const auto& one) { return input.settings.has(one.second); });
  if (first == kFirstWith.end()) return std::nullopt;
  // 0.7 could already run the workers that alone remain in 0.8.
  if (first->first[1] == 7 && input.settings.raw("trainer.use_legacy_worker_impl") == "disable")
    return kUnifiedWorkers;
  // Most jobs run a commit between two tags. The nearer one stands for it.
  const auto* next = std::ranges::upper_bound(kReleases, first->first, {}, &KnownRelease::release);
  if (next == kReleases.end()) return first->first;
  // Only the commit that brought these keys tells the micro-batches of 0.2 from those of 0.1.
  const bool is_nearer =
      next->release == Release{0, 2}
          ? std::ranges::binary_search(input.settings.keys(),
                                       "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu")
          : KnownConfig{config_of(input), next->release}.share_of_new_keys_in(input.settings) > 0.5;
  return is_nearer ? next->release : first->first;
}

/// Gives the month in which Ray started or connected, where a log has only a launch to tell its release.
std::optional<Month> month_of_log(const Input& input) {
  const std::string_view log = input.source->text;
  const std::size_t mark = log.find("INFO worker.py:");
  if (!input.is_a_log || input.has_every_default || mark == std::string_view::npos) return std::nullopt;
  try {
    return parse_month(log.substr(log.rfind('\n', mark) + 1, std::string_view("YYYY-MM").size()));
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

/// A job may run a commit between two tags, for which the later stands.
Release newest_release_in(const std::optional<Month>& month) {
  const auto* next =
      month ? std::ranges::lower_bound(kReleases, *month, {}, &KnownRelease::date) : kReleases.end();
  return next == kReleases.end() ? kNewestDefaults : next->release;
}

/// Gives the newest and the oldest of the releases at which Hydra would refuse the fewest keys. Only the keys
/// can ask for one after `latest`.
SettledRelease releases_that_fit(Input& input, const Release& latest) {
  const std::string_view config = config_of(input);
  const bool is_in_step = input.settings.raw("actor_rollout_ref.rollout.mode") == "sync";
  const auto misfits = [&](const Release& release) {
    return KnownConfig{config, release}.weigh_misfits(input) +
           (is_in_step && release >= Release{0, 7} ? 2 : 0);
  };
  SettledRelease best;
  int fewest = std::numeric_limits<int>::max();
  const auto consider = [&](const Release& release) {
    const int count = misfits(release);
    if (count < fewest) best.oldest = release;
    if (count < fewest || (count == fewest && release <= latest)) best.release = release;
    fewest = std::min(fewest, count);
  };
  for (const KnownRelease& known : kReleases) consider(known.release);
  consider(kNewestDefaults);
  return best;
}

/// An export for an older release says so in a comment.
std::optional<Release> release_of_export(std::string_view script) {
  constexpr std::string_view kComment = "\n# The plan is for verl ";
  const std::size_t at = script.find(kComment);
  if (at == std::string_view::npos) return std::nullopt;
  // "0.7." begins "0.7.1." too, so the last that fits is meant.
  std::optional<Release> named;
  for (const KnownRelease& known : kReleases) {
    if (script.substr(at + kComment.size()).starts_with(release_text(known.release) + '.'))
      named = known.release;
  }
  return named;
}

}  // namespace

Release tag_of(const Release& release) {
  if (release >= kNewestDefaults) return kNewestDefaults;
  const auto* next = std::ranges::upper_bound(kReleases, release, {}, &KnownRelease::release);
  return next == kReleases.begin() ? next->release : std::prev(next)->release;
}

Release parse_known_release(std::string_view text) {
  const Release release = parse_release(text);
  if (release < kReleases.front().release || release[0] > kNewestDefaults[0] ||
      release[1] > kNewestDefaults[1])
    throw BadValue(
        "the defaults of 0.1 to {} are known; for another, import the config that verl prints at start-up",
        release_text(kNewestDefaults));
  return release;
}

SettledRelease settle_release(Input& input, const ImportOptions& options, Draft& draft) {
  std::optional<Release> told = draft.chosen_release();
  if (told && !options.release) return {*told, *told};  // --set writes it.
  if (!told) told = release_of_export(input.source->text);
  if (!told && input.has_every_default) {
    told = release_of_whole_config(input);
    if (told)
      draft.assume("software.verl", fmt::format("{}, by the keys that the config has", release_text(*told)));
  }
  const std::optional<Month> month = month_of_log(input);
  const Release latest = newest_release_in(month);
  SettledRelease settled = told ? SettledRelease{*told, *told} : releases_that_fit(input, latest);
  if (!told && settled.release == kNewestDefaults) {
    settled.oldest = kNewestDefaults;
    draft.assume("software.verl", fmt::format("defaults are those of verl {}; --verl-version chooses another",
                                              release_text(kNewestDefaults)));
  } else if (!told && settled.release == latest) {
    draft.assume("software.verl", fmt::format("{}, by the date of the log, {}", release_text(latest),
                                              month_text(month.value_or(Month()))));
  } else if (!told) {
    draft.assume(
        "software.verl",
        fmt::format(
            "{}, the {} release that takes these keys{}", release_text(settled.release),
            settled.oldest == settled.release ? "only" : "newest",
            settled.oldest == settled.release ? "" : "; the oldest is " + release_text(settled.oldest)));
  }
  // A scenario that names no release has the newest, so one beyond the last tag needs no warning on every
  // run.
  if (settled.release < kNewestDefaults)
    draft.section("software").set("verl", Node::text(release_text(tag_of(settled.release))));
  return settled;
}

}  // namespace sim::verl
