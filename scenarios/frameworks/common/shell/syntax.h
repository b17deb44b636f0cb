// The subset of bash that launch scripts use, as a tree.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sim/base/document/diagnostics.h"

namespace sim::shell {

struct Part;
using Word = std::vector<Part>;

struct Part {
  enum class Kind : std::uint8_t { literal, variable, arithmetic, command };

  Kind kind = Kind::literal;
  bool quoted = false;
  int line = 0;
  std::string text;       ///< The literal, the variable's name, or the command as it is written.
  std::string operation;  ///< Of a variable: ":-", "##", "length" and so on.
  bool is_indexed = false;
  Word index;
  Word operand;  ///< Of the operation; for arithmetic, the expression.
};

struct Assignment {
  std::string name;
  bool appends = false;
  bool is_array = false;
  std::vector<Word> values;
  int line = 0;
};

struct Command;
using Commands = std::vector<Command>;

struct Clause {
  std::vector<Word> patterns;  ///< Of a case.
  Commands condition;          ///< Of an if or a while; empty for else.
  Commands body;
};

struct Command {
  enum class Kind : std::uint8_t {
    simple,
    test,        ///< [[ words ]]
    arithmetic,  ///< (( words[0] ))
    group,
    subshell,  ///< Or a pipeline, each of whose commands is one.
    negation,
    both,    ///< &&
    either,  ///< ||
    if_chain,
    case_of,
    for_each,
    loop,  ///< One whose rounds are not counted.
    function,
  };

  Kind kind = Kind::simple;
  int line = 0;
  std::string name;  ///< Of a function, or of a loop's variable.
  std::vector<Assignment> assignments;
  std::vector<Word> words;
  Commands children;
  std::vector<Clause> clauses;
};

/// `first_line` is the line of `source` on which `text` begins. Throws InvalidInput.
Commands parse_script(const std::shared_ptr<const Source>& source, std::string_view text, int first_line);

}  // namespace sim::shell
