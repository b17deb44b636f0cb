// What a shell remembers between two commands, as far as it can be known without running any.
#pragma once

#include <map>

#include "scenarios/frameworks/common/shell/argument.h"
#include "scenarios/frameworks/common/shell/syntax.h"

namespace sim::shell {

/// Whether a command succeeds, or the mark of why that is unknown.
struct Truth {
  bool holds = true;
  std::string doubt;

  bool is_known() const { return doubt.empty(); }
  bool is(bool value) const { return is_known() && holds == value; }
  Truth negated() const { return {!holds, doubt}; }
};

struct Variable {
  enum class Kind : std::uint8_t { scalar, list, table };
  /// These change what an assignment does.
  struct Attributes {
    bool is_integer = false;
    bool is_readonly = false;
    char letter_case = 0;   ///< 'l' or 'u', as `declare` spells it.
    std::string refers_to;  ///< With `declare -n`, this is the variable that it stands for.

    bool operator==(const Attributes&) const = default;
  };

  Arguments values;               ///< It is not set if there are none.
  std::vector<std::string> keys;  ///< A table has one for each value, unless its contents are unknown.
  Kind kind = Kind::scalar;
  Attributes attributes;
  bool is_exported = false;
  bool is_inherited = false;  ///< The script has neither set nor unset it, so the environment might.
  bool may_be_outer = false;  ///< It is local on only some of the ways that lead here.
  std::string opaque;         ///< If it has this mark, it stays unknown whatever it is given.

  bool operator==(const Variable&) const = default;
};

/// The names of what is kept among the variables, though a script cannot spell it so.
inline const std::string kPositional = "@";
inline const std::string kInput = "<";   ///< This is what is left to read.
inline const std::string kOutput = ">";  ///< This is what has been printed. If it is not set, nobody listens.

/// A call, a redirection, or an assignment before a command, hides the variables further out.
struct Scope {
  std::map<std::string, Variable, std::less<>> variables;
  bool is_function = false;

  bool operator==(const Scope&) const = default;
};

struct Definition {
  const Command* body = nullptr;  ///< It is null where the name is that of a program.
  std::shared_ptr<const Source> source;

  bool operator==(const Definition&) const = default;
};

struct Function {
  std::vector<Definition> candidates;
  std::string doubt;  ///< This is the mark of what decides between several.

  bool operator==(const Function& other) const { return candidates == other.candidates; }
};

/// These are the options of `set` and `shopt` that change values.
struct Options {
  bool expands_globs = true;
  bool expands_braces = true;
  bool exports_all = false;
  bool has_pipefail = false;
  bool drops_unmatched_globs = false;
  bool ignores_case = false;
  bool expands_aliases = false;
  bool has_an_alias = false;

  bool operator==(const Options&) const = default;
};

struct State {
  std::vector<Scope> scopes;  ///< The global one comes first.
  std::map<std::string, Function, std::less<>> functions;
  Options options;
  std::string unread;  ///< This is the mark of commands that were not read, and may have set any variable.
  Truth status;
  bool is_reached = true;  ///< It is false after a jump, until the place that was jumped to.
};

inline Variable positional_variable(std::span<const Argument> arguments) {
  return {.values = {arguments.begin(), arguments.end()}, .kind = Variable::Kind::list};
}

}  // namespace sim::shell
