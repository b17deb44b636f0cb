// The subset of bash that launch scripts use, as a tree.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/base/document/diagnostics.h"

namespace sim::shell {

struct Part;
using Word = std::vector<Part>;
struct Command;
using Commands = std::vector<Command>;

struct Part {
  enum class Kind : std::uint8_t { literal, variable, arithmetic, command, uninterpreted };

  Kind kind = Kind::literal;
  bool quoted = false;
  int line = 0;
  std::string text;       ///< The literal, the variable's name, or else the part as it is written.
  std::string operation;  ///< Of a variable: ":-", "##", "length" and so on.
  bool is_braced = false;
  bool is_indirect = false;
  bool is_indexed = false;
  bool has_second = false;
  Word index;
  Word operand;  ///< Of the operation; for arithmetic, the expression.
  Word second;   ///< The replacement of "/", or the length of ":".
  std::shared_ptr<const Commands> commands;
};

struct Element {
  std::optional<Word> subscript;
  Word value;
};

struct Assignment {
  std::string name;
  bool appends = false;
  bool is_array = false;
  std::vector<Element> elements;  ///< There is one unless it is an array.
  int line = 0;
};

struct HereDocument {
  std::string end;
  bool is_quoted = false;
  bool strips_tabs = false;
  std::string text;
  int line = 0;
};

struct Redirection {
  int descriptor = 0;
  std::string sign;  ///< Such as ">>", "<<<" or ">&".
  Word target;
  std::shared_ptr<const HereDocument> document;
  std::string variable;  ///< In {NAME}>FILE, it gets the number of a new descriptor.
};

struct Clause {
  std::vector<Word> patterns;  ///< Of a case.
  Commands condition;          ///< Of an if or a while; empty for else.
  Commands body;
  std::string_view ending;  ///< Of a case: ";;", ";&" or ";;&".
};

struct Command {
  enum class Kind : std::uint8_t {
    simple,
    test,        ///< One to three words between [[ and ]].
    arithmetic,  ///< (( words[0] ))
    group,
    subshell,
    background,
    pipeline,
    negation,
    both,    ///< &&
    either,  ///< ||
    if_chain,
    case_of,
    for_each,
    loop,  ///< It has one clause, and its children run after each round.
    function,
  };

  Kind kind = Kind::simple;
  int line = 0;
  std::string name;  ///< Of a function, or of a loop's variable.
  std::vector<Assignment> assignments;
  std::vector<Word> words;
  std::vector<Assignment> declarations;  ///< These follow `export`, `local` and their like.
  std::vector<Redirection> redirections;
  Commands children;
  std::vector<Clause> clauses;
};

struct Script {
  Commands commands;
  std::set<int> mended_lines;  ///< These have blanks after the backslash that was to continue them.
};

/// `first_line` is the line of `source` on which `text` begins. Throws InvalidInput.
Script parse_script(const std::shared_ptr<const Source>& source, std::string_view text, int first_line);

/// Says whether the command of this name takes assignments as its arguments.
inline bool declares_variables(std::string_view name) {
  return name == "export" || name == "local" || name == "declare" || name == "typeset" || name == "readonly";
}

}  // namespace sim::shell
