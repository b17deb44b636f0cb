// What a script would learn only by running. It stands in a text as a mark, so that it follows the text
// through assignments and concatenation, and is an error only where something needs its value.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sim::shell {

struct Unknown {
  int line = 0;
  std::string what;       ///< "$(date)", "$HOME".
  std::string variable;   ///< That --env can set to settle it, if there is one.
  bool is_unset = false;  ///< A variable that nothing sets. A script that tests for that finds it empty.
};

class Unknowns {
 public:
  /// The text that stands for it. Scripts hold no control characters, so none can forge one.
  std::string mark(Unknown unknown) {
    all_.push_back(std::move(unknown));
    return kOpen + std::to_string(all_.size() - 1) + kClose;
  }

  static bool any_in(std::string_view text) { return text.find(kOpen) != std::string_view::npos; }
  /// The first in `text`, that of a command before that of an unset variable. Null if there is none.
  const Unknown* first_in(std::string_view text) const;
  /// The first mark in `text`, chosen alike.
  std::string first_mark_in(std::string_view text) const;
  /// Gives `variable` to those in `text` that have none.
  void blame(std::string_view text, const std::string& variable);
  std::string without_unset(std::string_view text) const;
  /// With each mark as the script wrote it.
  std::string as_written(std::string_view text) const;

 private:
  static constexpr char kOpen = '\x01';
  static constexpr char kClose = '\x02';

  /// `text` with each mark replaced by `replacement(index, mark)`.
  template <class Replacement>
  std::string replace_marks(std::string_view text, Replacement replacement) const;

  std::vector<Unknown> all_;
};

}  // namespace sim::shell
