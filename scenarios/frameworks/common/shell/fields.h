// The last steps of expansion: splitting at the characters of IFS, and globs.
#pragma once

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

/// A piece is what one part of a word has expanded to, or one element of it.
struct Piece {
  enum class Kind : std::uint8_t { literal, quoted, expanded };

  Argument value;
  Kind kind = Kind::expanded;
  /// For a later element of an array, this stands before it wherever the word is not split.
  std::optional<std::string> joint;
};
using Pieces = std::vector<Piece>;

/// Adds the arguments that the pieces of one word come to. With `globs`, one that names files is unknown.
void add_fields(Context& context, const Pieces& pieces, bool globs, Arguments& fields);

}  // namespace sim::shell
