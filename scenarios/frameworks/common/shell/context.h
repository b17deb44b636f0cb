#pragma once

#include <functional>

#include "scenarios/frameworks/common/shell/state.h"

namespace sim::shell {

using Environment = std::map<std::string, std::string>;

/// The state of a script that is being read, the place that it has come to, and the rules by which its
/// variables are read and written. It throws InvalidInput.
class Context {
 public:
  Context(std::shared_ptr<const Source> launch_file, const Environment& given)
      : source(std::move(launch_file)), environment(given) {}

  /// Counts so many bytes of work against the budget of a script.
  void spend(std::size_t work);
  [[noreturn]] void fail(const std::string& message) const;
  /// Gives a copy of the state, at its cost in work.
  State saved();

  std::string mark(std::string what, std::string variable = "", std::string_view reason = "");
  /// Gives a mark with the cause of the first in `text`, which no test takes to be empty. `variable` settles
  /// it, if no other does.
  std::string mark_like(std::string_view text, std::string_view variable = "", bool may_be_absent = false);
  Argument word(std::string text) const { return {std::move(text), line, source}; }
  Argument any_words(std::string text) const { return {std::move(text), line, source, false}; }

  /// The reference holds until the next call of any function here.
  const Variable& read(const std::string& name);
  /// Gives nothing if it is not set.
  std::optional<Argument> element(const std::string& name, const std::string& subscript = "0");
  /// Gives the value of IFS.
  std::string separators();

  /// Gives the innermost variable of this very name, or null.
  Variable* find(std::string_view name);
  /// Gives the variable that an assignment to `name` changes.
  Variable& slot(const std::string& name);
  void assign(const std::string& name, Argument value, bool appends = false,
              const std::string& subscript = "0");
  void assign_list(const std::string& name, Arguments values, bool appends = false);
  /// Makes a variable unknown, for the cause of the first mark in `cause`.
  void forget(const std::string& name, std::string_view cause);
  /// Makes every variable unknown, for that cause, but for those that --env gives.
  void forget_all(std::string_view cause);

  void print(std::string_view text);
  /// Gives what is left to read, and leaves nothing.
  std::string take_input();

  State state;
  Unknowns unknowns;
  std::shared_ptr<const Source> source;
  int line = 0;
  const Environment& environment;
  std::size_t spent = 0;
  int arithmetic_depth = 0;
  /// Gives what the commands of a $(...) print.
  std::function<std::string(const Part&)> substitute;

 private:
  std::string resolved(std::string name);
  Variable& writable(const std::string& name);
  std::string converted(const Variable::Attributes& attributes, const std::string& text);
  /// Gives the place of a subscript in the variable's values, which may be past their end, or else a mark.
  std::pair<std::size_t, std::string> place_of(const std::string& name, const std::string& subscript);

  Variable made_up_;
};

/// Gives the path that BASH_SOURCE has in this file.
std::string path_of(const Source& source);

}  // namespace sim::shell
