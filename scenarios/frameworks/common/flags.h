// A command line's words as settings, in the two forms that frameworks take: key=value, and --flag value.
#pragma once

#include "scenarios/frameworks/common/import.h"
#include "scenarios/frameworks/common/settings.h"
#include "scenarios/frameworks/common/shell/argument.h"

namespace sim {

/// Says whether a word is key=value, where the key may have Hydra's prefixes.
bool is_override(std::string_view word);

/// Gives the key among `known` that `key` is a slip of a letter or two for. Real keys often differ by a word.
std::optional<std::string> slip_for(std::string_view key, const std::vector<std::string>& known);

/// Applies what the user gave beside the file, as key=value: `arguments`, then the keys of --env, then the
/// options' `appended`. Throws BadValue.
void apply_given_overrides(Settings& settings, std::span<const std::string> arguments,
                           const ImportOptions& options);

/// Adds argparse's flags under their names without the leading dashes. The last of a name wins. One without a
/// value is "true", and one with several is "[a,b]". Throws InvalidInput.
void add_flags(Settings& settings, std::span<const shell::Argument> words,
               const std::shared_ptr<const Source>& source, std::vector<std::string>& notes);

/// Does what apply_given_overrides does, where the arguments and the appended words are flags.
void apply_given_flags(Settings& settings, std::span<const std::string> arguments,
                       const ImportOptions& options);

}  // namespace sim
