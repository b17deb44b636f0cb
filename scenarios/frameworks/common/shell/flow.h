// The ways through a script: branches, loops, jumps and subshells, where conditions may be unknown.
#pragma once

#include <deque>

#include "scenarios/frameworks/common/shell/context.h"

namespace sim::shell {

using Action = std::function<void()>;

/// A jump leaves its state waiting at its target, where it is merged with the ways that did not jump.
class Flow {
 public:
  enum class Target : std::uint8_t { next_round, after_loop, after_call, after_shell };

  explicit Flow(Context& context) : context_(context) {}

  /// Gives the mark of a condition that decides whether the present command runs, if one is unknown.
  std::string doubt() const;

  /// A way that leaves the script, as a guard does, is taken not to be the one.
  void branch(Truth condition, const Action& if_so, const Action& if_not);
  /// Runs `body`, at whose end jumps to `target` arrive.
  void catching(Target target, const Action& body);
  /// Jumps to the `levels`th target of that kind. Says whether there is one.
  bool jump(Target target, std::int64_t levels = 1);
  bool is_in_a_loop() const;
  /// Covers any number of rounds. Only the last of those that it runs counts, so `undo` precedes each.
  void repeat_unknown_times(const std::string& cause, const Action& round, const Action& undo);

  /// Runs `body` with these variables hiding any others of their names.
  void with_scope(Scope scope, const Action& body);
  /// Only the status, and what it reads and prints, outlast `body`.
  void in_subshell(const Action& body);

 private:
  struct Landing {
    Target target;
    std::size_t scopes = 0;
    std::optional<State> waiting;
    std::string doubt;
  };

  void leave_scopes(std::size_t kept);

  Context& context_;
  std::deque<Landing> landings_;
  std::string doubt_;
};

}  // namespace sim::shell
