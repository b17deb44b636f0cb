#pragma once

#include <algorithm>
#include <span>

#include "scenarios/frameworks/common/shell/unknowns.h"

namespace sim::shell {

/// A word once it is expanded, and the line that it was written on.
struct Argument {
  std::string text;
  int line = 0;
  std::shared_ptr<const Source> source;  ///< If it is null, the line is the launch file's.
  bool is_one_word = true;               ///< If not, it has a mark, and stands for any number of words.

  bool operator==(const Argument& other) const {
    return text == other.text && is_one_word == other.is_one_word;
  }
};
using Arguments = std::vector<Argument>;

/// Gives the first argument that stands for any number of words, or null.
inline const Argument* first_uncounted(std::span<const Argument> arguments) {
  const auto found = std::ranges::find(arguments, false, &Argument::is_one_word);
  return found == arguments.end() ? nullptr : &*found;
}

inline std::string joined(std::span<const Argument> arguments, std::string_view separator = " ") {
  std::string text;
  for (const Argument& argument : arguments)
    text.append(&argument == arguments.data() ? "" : separator) += argument.text;
  return text;
}

}  // namespace sim::shell
