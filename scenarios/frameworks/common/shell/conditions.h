#pragma once

#include "scenarios/frameworks/common/shell/script_files.h"

namespace sim::shell {

Truth both(const Truth& a, const Truth& b);
Truth either(const Truth& a, const Truth& b);

/// Says whether a text matches a glob. A variable that nothing sets is taken to be empty.
Truth evaluate_match(Context& context, const std::string& text, const std::string& pattern);
/// Evaluates the words between [ and ].
Truth evaluate_test(Context& context, ScriptFiles& files, std::span<const Argument> arguments);
/// Evaluates one comparison between [[ and ]].
Truth evaluate_comparison(Context& context, ScriptFiles& files, std::span<const Word> words);

}  // namespace sim::shell
