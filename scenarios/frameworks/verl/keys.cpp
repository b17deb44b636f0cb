#include "scenarios/frameworks/verl/keys.h"

#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/csv.h"

namespace sim::verl {
namespace {

constexpr std::string_view kKeyTable =
#include "scenarios/frameworks/verl/keys.csv.inc"
    ;

constexpr int kNeverFits = 100;

/// Some configs have a key over these releases.
struct Presence {
  std::string configs;
  Release first;
  Release last;
  bool has_a_default = false;

  bool is_in(std::string_view config) const {
    return configs.find(config) != std::string::npos ||
           (config != "sft" && mentions(configs, {"rl", "recipe"}));
  }
  bool holds_for(const KnownConfig& config) const {
    return is_in(config.name) && config.release >= first && tag_of(config.release) <= last;
  }
};

/// It has the sections too.
using KeyTable = std::map<std::string, std::vector<Presence>, std::less<>>;

KeyTable read_key_table() {
  KeyTable table;
  for (const TableRow& row : read_table(kKeyTable)) {
    const std::vector<std::string_view> ends = split(row.at("releases"), '-');
    const Presence presence{row.at("configs"), parse_release(ends.front()),
                            ends.back().empty() ? kNewestDefaults : parse_release(ends.back())};
    for (const std::string_view written : split(row.at("sections"), ' ')) {
      std::string section(written);
      if (section.starts_with('A')) section.replace(0, 1, "actor_rollout_ref");
      for (const std::string_view name : split(row.at("names"), ' ')) {
        table[fmt::format("{}.{}", section, name.substr(0, name.find('!')))]
            .emplace_back(presence)
            .has_a_default = name.ends_with('!');
      }
      for (; !section.empty();
           section.resize(section.find('.') == std::string::npos ? 0 : section.rfind('.')))
        table[section].push_back(presence);
    }
  }
  return table;
}

const KeyTable& key_table() {
  static const KeyTable table = read_key_table();
  return table;
}

std::span<const Presence> presences_of(std::string_view key) {
  const auto found = key_table().find(key);
  return found != key_table().end() ? std::span(found->second) : std::span<const Presence>();
}

/// The table has no groups of configs, no settings of Hydra's own, and no profilers.
bool is_beyond_the_table(std::string_view key) {
  return key == kAllocatorVariable || mentions(key, {"@", "/", "^hydra.", "^model_engine$", "^engine$",
                                                     "^optim$", "^model$", "profil", "_target_$"});
}

/// verl passes whatever is in these sections on to other software.
bool is_passed_on(std::string_view key) { return mentions(key, {".override_", "_kwargs."}); }

bool is_of_own_config(const Input& input, const std::string& key) {
  const auto below = input.keys_of_configs.lower_bound(key + '.');
  return input.keys_of_configs.contains(key) ||
         (below != input.keys_of_configs.end() && below->starts_with(key + '.'));
}

bool hydra_refuses(const Input& input, const GivenKey& given, const KnownConfig& config) {
  if (is_beyond_the_table(given.key) || is_of_own_config(input, given.key)) return false;
  if (given.needs == GivenKey::Needs::presence) return !config.has(given.key);
  return given.needs == GivenKey::Needs::absence && !is_passed_on(given.key) &&
         std::ranges::any_of(presences_of(given.key),
                             [&](const Presence& one) { return one.has_a_default && one.holds_for(config); });
}

/// Says whether `name` is `known` less one of its inner words, as tensor_parallel_size is.
bool lacks_a_word_of(std::string_view name, std::string_view known) {
  const std::vector<std::string_view> words = split(known, '_');
  for (std::size_t i = 1; i + 1 < words.size(); ++i) {
    const std::size_t start = words[i].data() - known.data();
    if (name == std::string(known).erase(start, words[i].size() + 1)) return true;
  }
  return false;
}

/// Mends the first part of the key that the config lacks, or else looks for its last part in other sections.
std::optional<std::string> key_that_is_meant(const std::string& key, const KnownConfig& config) {
  std::size_t start = 0;
  while (key.find('.', start) != std::string::npos && config.has(key.substr(0, key.find('.', start))))
    start = key.find('.', start) + 1;
  const std::size_t end = std::min(key.find('.', start), key.size());
  const std::string last = '.' + key.substr(key.rfind('.') + 1);
  std::vector<std::string> siblings;
  std::vector<std::string> namesakes;
  for (const auto& [known, presences] : key_table()) {
    if (!config.has(known)) continue;
    if (known.starts_with(key.substr(0, start)) && known.find('.', start) == std::string::npos)
      siblings.push_back(known.substr(start));
    if (known.ends_with(last)) namesakes.push_back(known);
  }
  // The nearest by letters may be another setting altogether, such as expert_parallel_size.
  for (const std::string& sibling : siblings) {
    if (lacks_a_word_of(key.substr(start), sibling)) return key.substr(0, start) + sibling;
  }
  if (const std::optional<std::string> part = closest(key.substr(start, end - start), siblings)) {
    std::string mended = key.substr(0, start) + *part + key.substr(end);
    if (config.has(mended)) return mended;
  }
  return namesakes.size() == 1 ? namesakes.front() : closest(key, namesakes);
}

std::string why_hydra_refuses(const Input& input, const std::string& key, const KnownConfig& config) {
  const std::string release = release_text(config.release);
  for (const Presence& one : presences_of(key)) {
    if (!one.is_in(config.name)) continue;
    return fmt::format("Hydra refuses it at verl {}, since it {}", release,
                       one.first > config.release ? "came in " + release_text(one.first)
                                                  : "was last in " + release_text(one.last));
  }
  if (!presences_of(key).empty() && mentions(key, {"megatron", "fsdp", "veomni"}))
    return fmt::format("Hydra refuses it, since the job has the config for {}", config.name);
  const std::optional<std::string> meant = key_that_is_meant(key, config);
  return fmt::format("Hydra refuses it without a +{}{}",
                     input.lacks_its_config ? ", unless the program's config has it" : "",
                     meant ? fmt::format("; did you mean {}?", *meant) : "");
}

}  // namespace

bool KnownConfig::has(std::string_view key) const {
  return std::ranges::any_of(presences_of(key), [&](const Presence& one) { return one.holds_for(*this); });
}

int KnownConfig::weigh_misfits(const Input& input) const {
  int misfits = 0;
  for (const GivenKey& given : input.given) {
    if (presences_of(given.key).empty() || !hydra_refuses(input, given, *this)) continue;
    // A script may keep a key or a + that has gone stale, but has no key from a later release.
    const bool came_later = std::ranges::all_of(presences_of(given.key),
                                                [&](const Presence& one) { return one.first > release; });
    misfits += given.needs == GivenKey::Needs::absence ? 1 : (came_later ? kNeverFits : 2);
  }
  return misfits;
}

double KnownConfig::share_of_new_keys_in(const Settings& settings) const {
  const std::vector<std::string> keys = settings.keys();
  int added = 0;
  int found = 0;
  for (const auto& [key, presences] : key_table()) {
    const Presence& only = presences.front();
    if (presences.size() > 1 || only.first != release || !only.is_in(name) || only.configs == "recipe")
      continue;
    ++added;
    found += std::ranges::binary_search(keys, key) ? 1 : 0;
  }
  return 1.0 * found / std::max(1, added);
}

std::string_view config_of(Input& input) {
  if (input.is_supervised()) return "sft";
  if (trains_on_veomni(input)) return "veomni";
  return trains_on_megatron(input) ? "megatron" : "fsdp";
}

void refuse_foreign_keys(const Input& input) {
  if (input.is_supervised() || input.settings.has("actor_rollout_ref")) return;
  for (const GivenKey& given : input.given) {
    const std::string section = given.key.substr(0, given.key.find('.'));
    if (section != given.key && given.needs == GivenKey::Needs::presence && !is_beyond_the_table(given.key) &&
        !is_of_own_config(input, section) && presences_of(section).empty())
      throw input.settings.error_at(
          given.key,
          fmt::format("these settings are another program's: verl has no section {}, and nothing here "
                      "sets its actor_rollout_ref",
                      in_quotes(section)));
  }
}

void list_unknown_keys(Input& input, const KnownConfig& config, Draft& draft) {
  std::set<std::string> unread;
  for (const auto& [key, value] : input.settings.unread()) unread.insert(key);
  std::set<std::string> listed;
  for (const GivenKey& given : input.given) {
    const std::string& key = given.key;
    if (is_beyond_the_table(key) || listed.contains(key)) continue;
    if (hydra_refuses(input, given, config)) {
      listed.insert(key);
      if (given.needs == GivenKey::Needs::absence) {
        if (!input.has_run)
          draft.expect_refusal(fmt::format("Hydra refuses the + of {}, which has a value", key));
        continue;
      }
      // A job that ran is of a fork, or of a commit between two releases.
      if (input.has_run) continue;
      draft.list_as_unknown(key, why_hydra_refuses(input, key, config));
      input.settings.raw(key);
    } else if (unread.contains(key) && presences_of(key).empty() && !is_passed_on(key)) {
      const std::optional<std::string> meant = key_that_is_meant(key, config);
      if (!meant || closest(key, {&*meant, 1}) != meant || meant->size() + 2 < key.size() ||
          key.size() + 2 < meant->size())
        continue;
      listed.insert(key);
      draft.list_as_unknown(key, fmt::format("nothing reads it; did you mean {}?", *meant));
      input.settings.raw(key);
    }
  }
}

}  // namespace sim::verl
