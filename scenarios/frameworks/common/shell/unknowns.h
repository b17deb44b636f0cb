// What a script would learn only by running. It stands in a text as a mark, so that it follows the text
// through assignments and concatenation, and is an error only where something needs its value.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/base/document/diagnostics.h"

namespace sim::shell {

struct Unknown {
  int line = 0;
  std::string what;       ///< "$(date)", "$HOME".
  std::string variable;   ///< That --env can set to settle it, if there is one.
  bool is_unset = false;  ///< A variable that nothing sets. A script that tests for that finds it empty.
  std::shared_ptr<const Source> source;  ///< The file that `line` is in.
  std::string_view reason;               ///< Why it is unknown, if not because the script has yet to run.
  bool is_list = false;                  ///< What matters is how many words `variable` has.
  bool may_be_absent = false;            ///< So may the word that it ends, such as `key=` or `--flag=`.

  /// Gives the end of a message: what it is, and how to settle it. `key` could be given in its place.
  std::string explain(std::string_view key) const;
};

class Unknowns {
 public:
  /// The text that stands for it. Scripts hold no control characters, so none can forge one.
  std::string mark(Unknown unknown) {
    all_.push_back(std::move(unknown));
    return kOpen + std::to_string(all_.size() - 1) + kClose;
  }

  static bool any_in(std::string_view text) { return text.find(kOpen) != std::string_view::npos; }
  /// Gives the length of the mark that `text` begins with, or 0.
  static std::size_t length_of_mark(std::string_view text) {
    return text.starts_with(kOpen) ? std::min(text.find(kClose), text.size() - 1) + 1 : 0;
  }
  static bool is_mark(std::string_view text) { return !text.empty() && length_of_mark(text) == text.size(); }
  std::size_t size() const { return all_.size(); }
  /// Says whether `text` has a mark that was made after the first `count`, and that no variable settles.
  bool any_unblamed_since(std::size_t count, std::string_view text) const;
  /// Says whether `text` is more than empty, whatever its marks stand for.
  bool is_surely_filled(std::string_view text) const;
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
