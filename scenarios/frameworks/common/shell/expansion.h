#pragma once

#include <map>
#include <optional>

#include "scenarios/frameworks/common/shell/syntax.h"
#include "scenarios/frameworks/common/shell/unknowns.h"

namespace sim::shell {

/// A word once it is expanded, and the line that it was written on.
struct Argument {
  std::string text;
  int line = 0;

  bool operator==(const Argument& other) const { return text == other.text; }
};
using Arguments = std::vector<Argument>;

/// A plain variable has one element. The positional parameters are the array "@".
using Variables = std::map<std::string, Arguments, std::less<>>;

/// Turns words into arguments, within a budget of work. It throws InvalidInput.
class Expander {
 public:
  Expander(std::shared_ptr<const Source> source, Variables& variables, Unknowns& unknowns)
      : source_(std::move(source)), variables_(variables), unknowns_(unknowns) {}

  /// Split where an expansion is not quoted.
  Arguments arguments(const std::vector<Word>& words);
  /// Not split, as on the right of an assignment.
  std::string text(const Word& word);
  /// For fnmatch: what was quoted matches only itself.
  std::string pattern(const Word& word);
  /// A number, or a mark.
  std::string calculate(const std::string& expression, int line);

  /// Counts so many bytes of work.
  void spend(std::size_t work, int line);

 private:
  Arguments values_of(const Part& part);
  std::optional<Arguments> lookup(const Part& part);
  Arguments with_default(const Part& part, const std::optional<Arguments>& value);
  std::string edited(const Part& part, const std::string& value);

  std::shared_ptr<const Source> source_;
  Variables& variables_;
  Unknowns& unknowns_;
  std::size_t spent_ = 0;
  int arithmetic_depth_ = 0;
};

bool matches(const std::string& pattern, const std::string& text);

}  // namespace sim::shell
