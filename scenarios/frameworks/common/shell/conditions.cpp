#include "scenarios/frameworks/common/shell/conditions.h"

#include <algorithm>

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr std::size_t kMostWords = 200;

std::optional<bool> compare(const std::string& left, const std::string& sign, const std::string& right,
                            bool has_patterns) {
  if (sign == "=" || sign == "==" || sign == "!=")
    return (has_patterns ? matches(right, left) : left == right) == (sign != "!=");
  const std::map<std::string_view, std::string_view> signs{{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"},
                                                           {"-le", "<="}, {"-gt", ">"},  {"-ge", ">="}};
  if (!signs.contains(sign)) return std::nullopt;
  const auto value = evaluate_arithmetic(fmt::format("({}){}({})", left, signs.at(sign), right),
                                         [](std::string_view) { return std::nullopt; });
  return value ? std::optional(*value != 0) : std::nullopt;
}

/// The last of `signs` outside parentheses.
std::optional<std::size_t> find_joint(std::span<const std::string> words,
                                      std::initializer_list<std::string_view> signs) {
  std::optional<std::size_t> last;
  int depth = 0;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    depth += static_cast<int>(words[i] == "(") - static_cast<int>(words[i] == ")");
    if (depth == 0 && i > 0 && std::count(signs.begin(), signs.end(), words[i]) > 0) last = i;
  }
  return last;
}

}  // namespace

Truth both(const Truth& a, const Truth& b) { return a.is(true) || b.is(false) ? b : a; }
Truth either(const Truth& a, const Truth& b) { return a.is(false) || b.is(true) ? b : a; }

Truth evaluate_test(std::span<const std::string> words, bool has_patterns, int line, Unknowns& unknowns) {
  if (words.size() > kMostWords) return {.doubt = unknowns.mark({line, "this long test"})};
  const auto test = [&](std::span<const std::string> some) {
    return evaluate_test(some, has_patterns, line, unknowns);
  };
  if (const auto at = find_joint(words, {"||", "-o"}))
    return either(test(words.first(*at)), test(words.subspan(*at + 1)));
  if (const auto at = find_joint(words, {"&&", "-a"}))
    return both(test(words.first(*at)), test(words.subspan(*at + 1)));
  if (words.size() > 1 && words.front() == "!") {
    const Truth inner = test(words.subspan(1));
    return {!inner.holds, inner.doubt};
  }
  if (words.size() > 2 && words.front() == "(" && words.back() == ")")
    return test(words.subspan(1, words.size() - 2));

  const std::string all = fmt::format("{}", fmt::join(words, " "));
  std::vector<std::string> plain;
  for (const std::string& word : words) plain.push_back(unknowns.without_unset(word));
  std::optional<bool> holds;
  if (Unknowns::any_in(unknowns.without_unset(all))) return {.doubt = unknowns.first_mark_in(all)};
  if (plain.size() < 2) holds = !plain.empty() && !plain.front().empty();
  if (plain.size() == 2 && (plain.front() == "-z" || plain.front() == "-n"))
    holds = plain.back().empty() == (plain.front() == "-z");
  if (plain.size() == 3) holds = compare(plain[0], plain[1], plain[2], has_patterns);
  if (holds) return {*holds};
  // Files and regular expressions are left alone.
  const Unknown* unset = plain.size() == 3 ? unknowns.first_in(all) : nullptr;
  return {.doubt = unknowns.mark({line, fmt::format("[ {} ]", unknowns.as_written(all)),
                                  unset != nullptr ? unset->variable : ""})};
}

}  // namespace sim::shell
