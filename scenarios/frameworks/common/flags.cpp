#include "scenarios/frameworks/common/flags.h"

#include "scenarios/frameworks/common/script_launch.h"
#include "sim/base/document/source.h"

namespace sim {
namespace {

/// A name without a dot or a hyphen is a key too, if the job has it and no script has used it as a variable.
void apply_keys_of_environment(Settings& settings, const ImportOptions& options) {
  const std::vector<std::string> keys = settings.keys();
  for (const auto& [name, value] : options.environment) {
    if (!names_a_key(name) && std::ranges::count(keys, name) == 0) continue;
    const std::string assignment = fmt::format("{}={}", name, value);
    settings.apply_override(assignment, {decode_source("--env", assignment), 1, 1});
    options.consulted->variables.insert(name);
  }
}

/// An exported word holds a flag and its value.
void add_given_flags(Settings& settings, std::span<const std::string> given, const std::string& origin) {
  shell::Arguments words;
  for (const std::string& word : given) {
    const std::size_t space = word.starts_with("--") ? word.find_first_of(" =") : std::string::npos;
    words.push_back({word.substr(0, space), 1});
    if (space != std::string::npos) words.push_back({word.substr(space + 1), 1});
  }
  std::vector<std::string> no_notes;
  add_flags(settings, words, decode_source(origin, fmt::format("{}", fmt::join(given, " "))), no_notes);
}

}  // namespace

bool is_override(std::string_view word) {
  const std::size_t end =
      word.find_first_not_of("+~abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@/-");
  // A key may have hyphens, as an engine's arguments do, but a flag is no override.
  if (word.starts_with('-')) return false;
  return word.starts_with('~') ? end == std::string_view::npos || word[end] == '='
                               : end > 0 && end != std::string_view::npos && word[end] == '=';
}

std::optional<std::string> slip_for(std::string_view key, const std::vector<std::string>& known) {
  constexpr std::size_t kMostLetters = 2;
  for (const std::string& other : known) {
    std::string_view own = key;
    std::string_view theirs = other;
    for (; !own.empty() && !theirs.empty() && own.front() == theirs.front(); theirs.remove_prefix(1))
      own.remove_prefix(1);
    for (; !own.empty() && !theirs.empty() && own.back() == theirs.back(); theirs.remove_suffix(1))
      own.remove_suffix(1);
    if (key != other && std::max(own.size(), theirs.size()) <= kMostLetters) return other;
  }
  return std::nullopt;
}

void apply_given_overrides(Settings& settings, std::span<const std::string> arguments,
                           const ImportOptions& options) {
  for (const std::string& argument : arguments) {
    if (!is_override(argument))
      throw BadValue("expected key=value after the file, not {}", in_quotes(argument));
    settings.apply_override(argument, {decode_source("an argument", argument), 1, 1});
  }
  apply_keys_of_environment(settings, options);
  for (const std::string& word : options.appended)
    settings.apply_override(word, {decode_source("the export", word), 1, 1});
}

void add_flags(Settings& settings, std::span<const shell::Argument> words,
               const std::shared_ptr<const Source>& source, std::vector<std::string>& notes) {
  const auto is_flag = [](const shell::Argument& word) { return word.text.starts_with("--"); };
  for (auto word = words.begin(); word != words.end();) {
    const shell::Argument& flag = *word++;
    const std::size_t equals = flag.text.find('=');
    const std::string name = flag.text.substr(0, equals);
    if (shell::Unknowns::any_in(name)) {
      pass_over_unknown(flag, settings, notes);
      continue;
    }
    if (!is_flag(flag))
      throw InvalidInput(position_of(flag, source), "",
                         fmt::format("expected a flag, not {}", in_quotes(name)));
    std::vector<std::string> values;
    if (equals != std::string::npos) values.push_back(flag.text.substr(equals + 1));
    for (; equals == std::string::npos && word != words.end() && !is_flag(*word); ++word) {
      // An unknown word after a flag's first value could be more flags.
      if (!values.empty() && settings.unknowns().first_mark_in(word->text) == word->text) break;
      values.push_back(word->text);
    }
    if (values.empty()) values.emplace_back("true");
    settings.set(name.substr(2),
                 values.size() == 1 ? values.front() : fmt::format("[{}]", fmt::join(values, ",")),
                 position_of(flag, source));
  }
}

void apply_given_flags(Settings& settings, std::span<const std::string> arguments,
                       const ImportOptions& options) {
  add_given_flags(settings, arguments, "the arguments");
  apply_keys_of_environment(settings, options);
  add_given_flags(settings, options.appended, "the export");
}

}  // namespace sim
