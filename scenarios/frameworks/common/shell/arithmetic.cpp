#include "scenarios/frameworks/common/shell/arithmetic.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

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
      [](Number a, Number b) {
        return b < 0 || b > 62 ? std::nullopt : if_exact(real(a) * std::exp2(real(b)));
      }},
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
  Calculator(Context& context, const std::string& expression)
      : context_(context), expression_(expression), rest_(expression) {}

  std::string whole() {
    const Value value = trim(rest_).empty() ? 0 : sequence();
    if (!take("") || !rest_.empty() || is_malformed_) {
      forget_what_may_be_assigned();
      return mark();
    }
    return value ? std::to_string(*value) : mark();
  }

 private:
  using Value = std::optional<Number>;
  /// Says whether the operand that is being read is evaluated, which &&, || and ?: decide.
  enum class Effect : std::uint8_t { certain, doubtful, none };
  struct Reference {
    std::string name;
    std::string subscript = "0";
  };

  /// It also limits the depth.
  static constexpr int kMostOperands = 200;
  static constexpr int kDeepestVariables = 8;

  std::string mark() {
    return cause_.empty() ? context_.mark(fmt::format("$(({}))", context_.unknowns.as_written(expression_)))
                          : context_.mark_like(cause_);
  }

  void forget_what_may_be_assigned() {
    if (expression_.find('=') == std::string::npos && expression_.find("++") == std::string::npos &&
        expression_.find("--") == std::string::npos)
      return;
    for (std::string_view rest = expression_; !rest.empty();) {
      if (const std::size_t unknown = Unknowns::length_of_mark(rest); unknown > 0) {
        const std::string_view after = trim(rest.substr(unknown));
        const bool is_assigned = (after.starts_with('=') && !after.starts_with("==")) ||
                                 after.starts_with("++") || after.starts_with("--") ||
                                 after.starts_with("+=") || after.starts_with("-=");
        if (is_assigned) context_.forget_all(rest);
      }
      const std::size_t length = length_of_name(rest);
      if (length > 0) context_.forget(std::string(rest.substr(0, length)), mark());
      rest.remove_prefix(std::max<std::size_t>(length, 1));
    }
  }

  bool take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    const bool is_here = rest_.starts_with(sign);
    if (is_here) rest_.remove_prefix(sign.size());
    return is_here;
  }

  const Operator* next_operator() {
    take("");
    const auto* next = std::find_if(kOperators.begin(), kOperators.end(),
                                    [&](const Operator& one) { return rest_.starts_with(one.sign); });
    return next == kOperators.end() ? nullptr : next;
  }

  template <class Read>
  Value only_if(Value condition, bool wanted, const Read& read) {
    const Effect outer = effect_;
    if (!condition) effect_ = std::max(effect_, Effect::doubtful);
    if (condition && (*condition != 0) != wanted) effect_ = Effect::none;
    const Value value = read();
    effect_ = outer;
    return value;
  }

  std::optional<Reference> take_reference() {
    take("");
    Reference reference{std::string(rest_.substr(0, length_of_name(rest_)))};
    if (reference.name.empty()) return std::nullopt;
    take(reference.name);
    int depth = 0;
    for (std::size_t i = 0; rest_.starts_with('[') && i < rest_.size(); ++i) {
      depth += static_cast<int>(rest_[i] == '[') - static_cast<int>(rest_[i] == ']');
      if (depth > 0) continue;
      reference.subscript = rest_.substr(1, i - 1);
      rest_.remove_prefix(i + 1);
      break;
    }
    // A subscript is evaluated for each use, so it must change nothing.
    is_malformed_ |= reference.subscript.find('=') != std::string::npos ||
                     reference.subscript.find("++") != std::string::npos ||
                     reference.subscript.find("--") != std::string::npos;
    return reference;
  }

  Value load(const Reference& reference) {
    if (effect_ == Effect::none || is_malformed_ || context_.arithmetic_depth > kDeepestVariables)
      return std::nullopt;
    const std::optional<Argument> held = context_.element(reference.name, reference.subscript);
    const std::string value = !held && context_.read(reference.name).is_inherited
                                  ? context_.mark("$" + reference.name, reference.name, "nothing sets")
                                  : calculate(context_, held ? held->text : "");
    if (!Unknowns::any_in(value)) return std::stoll(value);
    if (cause_.empty()) cause_ = value;
    return std::nullopt;
  }

  Value store(const Reference& reference, Value value) {
    if (effect_ == Effect::none || is_malformed_ || context_.arithmetic_depth > kDeepestVariables) {
      is_malformed_ |= effect_ != Effect::none;
      return value;
    }
    const bool is_known = value && effect_ == Effect::certain;
    context_.assign(reference.name, context_.word(is_known ? std::to_string(*value) : mark()), false,
                    reference.subscript);
    return value;
  }

  Value sequence() {
    Value value = assignment();
    while (take(",")) value = assignment();
    return value;
  }

  Value assignment() {
    if (++operands_ > kMostOperands) rest_ = {};
    const std::string_view start = rest_;
    if (const std::optional<Reference> target = take_reference()) {
      const Operator* next = next_operator();
      if (next == nullptr && take("=")) return store(*target, assignment());
      if (next != nullptr && rest_.substr(next->sign.size()).starts_with('=')) {
        rest_.remove_prefix(next->sign.size() + 1);
        const Value left = load(*target);
        const Value right = assignment();
        return store(*target, left && right ? next->apply(*left, *right) : std::nullopt);
      }
    }
    rest_ = start;
    return conditional();
  }

  Value conditional() {
    const Value condition = binary(1);
    if (!take("?")) return condition;
    const Value yes = only_if(condition, true, [&] { return sequence(); });
    is_malformed_ |= !take(":");
    const Value no = only_if(condition, false, [&] { return conditional(); });
    return condition ? (*condition != 0 ? yes : no) : std::nullopt;
  }

  Value binary(int least_precedence) {
    for (Value left = operand();;) {
      const Operator* next = next_operator();
      if (next == nullptr || next->precedence < least_precedence) return left;
      take(next->sign);
      const auto read = [&] { return binary(next->precedence + (next->sign == "**" ? 0 : 1)); };
      const bool is_logical = next->sign == "&&" || next->sign == "||";
      Value right = is_logical ? only_if(left, next->sign == "&&", read) : read();
      if (is_logical && left && (*left != 0) != (next->sign == "&&")) right = left;
      left = left && right ? next->apply(*left, *right) : std::nullopt;
    }
  }

  /// Gives the step of the ++ or -- that stands here, or 0.
  int take_step() { return take("++") ? 1 : -static_cast<int>(take("--")); }

  Value variable(const Reference& reference, int step_before) {
    const int step = step_before != 0 ? step_before : take_step();
    const Value before = load(reference);
    if (step == 0) return before;
    const Value after = store(reference, before ? Value(*before + step) : std::nullopt);
    return step_before != 0 ? after : before;
  }

  Value operand() {
    if (++operands_ > kMostOperands) rest_ = {};
    if (take("(")) {
      const Value inner = sequence();
      is_malformed_ |= !take(")");
      return inner;
    }
    const std::string_view start = rest_;
    const int step = take_step();
    if (const std::optional<Reference> reference = take_reference()) return variable(*reference, step);
    rest_ = start;
    if (take("+")) return operand();
    if (const char sign = rest_.empty() ? ' ' : rest_.front(); take("-") || take("!") || take("~")) {
      const Value inner = operand();
      if (!inner) return std::nullopt;
      return sign == '!' ? static_cast<Number>(*inner == 0) : -*inner - static_cast<Number>(sign == '~');
    }
    if (const std::size_t length = Unknowns::length_of_mark(rest_); length > 0) {
      if (cause_.empty()) cause_ = rest_.substr(0, length);
      rest_.remove_prefix(length);
      return std::nullopt;
    }
    const int base = take("10#") ? 10 : (take("0x") ? 16 : (rest_.starts_with('0') ? 8 : 10));
    Number number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number, base);
    is_malformed_ |= error != std::errc();
    rest_.remove_prefix(end - rest_.data());
    return if_exact(real(number));
  }

  Context& context_;
  const std::string& expression_;
  std::string_view rest_;
  std::string cause_ = context_.unknowns.first_mark_in(expression_);
  Effect effect_ = Effect::certain;
  int operands_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

std::string calculate(Context& context, const std::string& expression) {
  context.spend(2 * expression.size());
  ++context.arithmetic_depth;
  std::string value = Calculator(context, expression).whole();
  --context.arithmetic_depth;
  return value;
}

}  // namespace sim::shell
