#include "scenarios/frameworks/common/shell/arithmetic.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "scenarios/frameworks/common/shell/word_reader.h"

namespace sim::shell {
namespace {

using Number = std::int64_t;

struct Operator {
  std::string_view sign;
  int precedence = 0;
  std::optional<Number> (*apply)(Number, Number) = nullptr;
};

/// Exact, since operands are kept below 2^53.
std::optional<Number> if_exact(double value) {
  return std::abs(value) < 0x1p53 ? std::optional(static_cast<Number>(value)) : std::nullopt;
}
double real(Number number) { return static_cast<double>(number); }

template <class Function>
constexpr Operator simple(std::string_view sign, int precedence) {
  return {sign, precedence, [](Number a, Number b) { return std::optional<Number>(Function()(a, b)); }};
}

// A sign comes before any that it begins with.
constexpr auto kOperators = std::to_array<Operator>(
    {{"**", 11,
      [](Number a, Number b) { return b < 0 ? std::nullopt : if_exact(std::pow(real(a), real(b))); }},
     {"*", 10, [](Number a, Number b) { return if_exact(real(a) * real(b)); }},
     {"/", 10, [](Number a, Number b) { return b == 0 ? std::nullopt : std::optional(a / b); }},
     {"%", 10, [](Number a, Number b) { return b == 0 ? std::nullopt : std::optional(a % b); }},
     {"+", 9, [](Number a, Number b) { return if_exact(real(a + b)); }},
     {"-", 9, [](Number a, Number b) { return if_exact(real(a - b)); }},
     {"<<", 8,
      [](Number a, Number b) { return b < 0 ? std::nullopt : if_exact(real(a) * std::exp2(real(b))); }},
     {">>", 8, [](Number a, Number b) { return b < 0 || b > 62 ? std::nullopt : std::optional(a >> b); }},
     simple<std::less_equal<>>("<=", 7),
     simple<std::greater_equal<>>(">=", 7),
     simple<std::less<>>("<", 7),
     simple<std::greater<>>(">", 7),
     simple<std::equal_to<>>("==", 6),
     simple<std::not_equal_to<>>("!=", 6),
     simple<std::logical_and<>>("&&", 2),
     simple<std::logical_or<>>("||", 1),
     simple<std::bit_and<>>("&", 5),
     simple<std::bit_xor<>>("^", 4),
     simple<std::bit_or<>>("|", 3)});

class Calculator {
 public:
  using Lookup = std::function<std::optional<Number>(std::string_view)>;

  Calculator(std::string_view expression, const Lookup& value_of) : rest_(expression), value_of_(value_of) {}

  std::optional<Number> whole() {
    const std::optional<Number> value = conditional();
    return take("") && rest_.empty() && !is_malformed_ ? value : std::nullopt;
  }

 private:
  /// It also limits the depth.
  static constexpr int kMostOperands = 500;

  bool take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    const bool is_here = rest_.starts_with(sign);
    if (is_here) rest_.remove_prefix(sign.size());
    return is_here;
  }

  std::optional<Number> conditional() {
    const std::optional<Number> condition = binary(1);
    if (!take("?")) return condition;
    const std::optional<Number> yes = conditional();
    is_malformed_ |= !take(":");
    const std::optional<Number> no = conditional();
    return condition ? (*condition != 0 ? yes : no) : std::nullopt;
  }

  std::optional<Number> binary(int least_precedence) {
    for (std::optional<Number> left = operand();;) {
      take("");
      const auto* next = std::find_if(kOperators.begin(), kOperators.end(),
                                      [&](const Operator& one) { return rest_.starts_with(one.sign); });
      if (next == kOperators.end() || next->precedence < least_precedence) return left;
      take(next->sign);
      const std::optional<Number> right = binary(next->precedence + (next->sign == "**" ? 0 : 1));
      left = left && right ? next->apply(*left, *right) : std::nullopt;
    }
  }

  std::optional<Number> operand() {
    if (++operands_ > kMostOperands) rest_ = {};
    if (take("(")) {
      const std::optional<Number> inner = conditional();
      is_malformed_ |= !take(")");
      return inner;
    }
    if (take("+")) return operand();
    if (const bool negates = take("-"); negates || take("!")) {
      const std::optional<Number> inner = operand();
      return inner ? std::optional(negates ? -*inner : static_cast<Number>(*inner == 0)) : std::nullopt;
    }
    if (const std::string_view name = rest_.substr(0, length_of_name(rest_)); !name.empty()) {
      take(name);
      return value_of_(name);
    }
    const int base = take("10#") ? 10 : (take("0x") ? 16 : (rest_.starts_with('0') ? 8 : 10));
    Number number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number, base);
    is_malformed_ |= error != std::errc();
    rest_.remove_prefix(end - rest_.data());
    return if_exact(real(number));
  }

  std::string_view rest_;
  const Lookup& value_of_;
  int operands_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

std::optional<std::int64_t> evaluate_arithmetic(
    std::string_view expression,
    const std::function<std::optional<std::int64_t>(std::string_view name)>& value_of) {
  return Calculator(expression, value_of).whole();
}

}  // namespace sim::shell
