#include "scenarios/frameworks/common/shell/expansion.h"

#include <algorithm>
#include <utility>

#include <fnmatch.h>

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr std::size_t kBudget = 50'000'000;
/// What any value costs, beside its text.
constexpr std::size_t kWorkOfAValue = 64;

bool is_whole_array(const Part& part) {
  if (part.kind != Part::Kind::variable) return false;
  return part.is_indexed ? part.index.size() == 1 && (part.index[0].text == "@" || part.index[0].text == "*")
                         : part.text == "@" || part.text == "*";
}

std::string joined(const Arguments& values) {
  std::string text;
  for (const Argument& value : values) text += (&value == values.data() ? "" : " ") + value.text;
  return text;
}

/// ${X#pattern} and its three relatives.
std::string without_affix(const std::string& value, const std::string& pattern, std::string_view operation) {
  for (std::size_t step = 0; step <= value.size(); ++step) {
    const std::size_t length = operation.size() == 2 ? value.size() - step : step;
    const std::size_t kept = value.size() - length;
    if (operation.front() == '#' && matches(pattern, value.substr(0, length))) return value.substr(length);
    if (operation.front() == '%' && matches(pattern, value.substr(kept))) return value.substr(0, kept);
  }
  return value;
}

}  // namespace

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void Expander::spend(std::size_t work, int line) {
  spent_ += work + kWorkOfAValue;
  if (spent_ > kBudget)
    throw InvalidInput({source_, line, 1}, "",
                       "the script expands or loops beyond the limit for a launch script");
}

std::string Expander::calculate(const std::string& expression, int line) {
  constexpr int kDeepest = 16;
  spend(expression.size(), line);
  std::string mark = unknowns_.first_mark_in(expression);
  const auto value_of = [&](std::string_view name) -> std::optional<std::int64_t> {
    const std::string text =
        joined(values_of({.kind = Part::Kind::variable, .line = line, .text = std::string(name)}));
    ++arithmetic_depth_;
    const std::string value = arithmetic_depth_ > kDeepest ? "" : calculate(text.empty() ? "0" : text, line);
    --arithmetic_depth_;
    if (!value.empty() && !Unknowns::any_in(value)) return std::stoll(value);
    if (mark.empty()) mark = value;
    return std::nullopt;
  };
  if (const auto number = mark.empty() ? evaluate_arithmetic(expression, value_of) : std::nullopt)
    return std::to_string(*number);
  Unknown unknown =
      mark.empty() ? Unknown{line, fmt::format("$(({}))", expression)} : *unknowns_.first_in(mark);
  unknown.is_unset = false;
  return unknowns_.mark(std::move(unknown));
}

/// Nothing if it is not set.
std::optional<Arguments> Expander::lookup(const Part& part) {
  const bool is_positional = all_digits(part.text) && !variables_.contains(part.text);
  const auto found = variables_.find(is_positional || part.text == "*" || part.text == "#" ? "@" : part.text);
  if (found == variables_.end()) return std::nullopt;
  const Arguments& values = found->second;
  if (part.text == "#") return Arguments{{std::to_string(values.size()), part.line}};
  if (is_whole_array(part)) return values;
  const std::string index = is_positional ? calculate(part.text + "-1", part.line)
                                          : (part.is_indexed ? calculate(text(part.index), part.line) : "0");
  if (Unknowns::any_in(index)) return Arguments{{index, part.line}};
  return all_digits(index) && std::stoull(index) < values.size()
             ? std::optional(Arguments{values[std::stoull(index)]})
             : std::nullopt;
}

/// ${X:-word} and its relatives. The environment is taken to hold nothing but what --env gives.
Arguments Expander::with_default(const Part& part, const std::optional<Arguments>& value) {
  const bool is_missing =
      !value || (part.operation.front() == ':' && unknowns_.without_unset(joined(*value)).empty());
  const char kind = part.operation.back();
  if (kind == '+' && is_missing) return {};
  if (kind == '+' && part.operand.size() == 1) return values_of(part.operand.front());
  if (kind != '+' && !is_missing) return *value;
  if (kind == '?') return {{unknowns_.mark({part.line, "$" + part.text, part.text}), part.line}};
  Arguments fallback{{text(part.operand), part.line}};
  if (kind != '+') unknowns_.blame(fallback.front().text, part.text);
  if (kind == '=') variables_[part.text] = fallback;
  return fallback;
}

std::string Expander::edited(const Part& part, const std::string& value) {
  const std::string& operation = part.operation;
  const bool is_known = !Unknowns::any_in(value);
  if (operation.front() == '#' || operation.front() == '%') {
    // Quotes round the whole expansion do not quote the pattern.
    const std::string affix = text(part.operand);
    spend(value.size() * value.size() * (1 + affix.size()), part.line);
    if (!Unknowns::any_in(affix) && (is_known || affix == "*/" || affix == "/"))
      return without_affix(value, affix, operation);
  } else if (operation == ",," && is_known) {
    return lower_case(value);
  } else if (operation == "^^" && is_known) {
    std::string raised = value;
    std::transform(raised.begin(), raised.end(), raised.begin(),
                   [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    return raised;
  } else if (const std::string edit = text(part.operand);
             operation.front() == '/' && is_known && edit.find_first_of("*?[\\#%") == std::string::npos) {
    const std::string old = edit.substr(0, edit.find('/'));
    std::string result;
    std::size_t done = 0;
    for (std::size_t at = 0; !old.empty() && (done == 0 || operation == "//") &&
                             (at = value.find(old, done)) != std::string::npos;
         done = at + old.size()) {
      spend(edit.size(), part.line);
      result += value.substr(done, at - done) + edit.substr(std::min(edit.size(), old.size() + 1));
    }
    return result + value.substr(done);
  }
  return is_known ? unknowns_.mark({part.line, fmt::format("${{{}{}...}}", part.text, operation)})
                  : unknowns_.first_mark_in(value);
}

Arguments Expander::values_of(const Part& part) {
  spend(part.text.size(), part.line);
  switch (part.kind) {
    case Part::Kind::literal: return {{part.text, part.line}};
    case Part::Kind::command: return {{unknowns_.mark({part.line, part.text}), part.line}};
    case Part::Kind::arithmetic: return {{calculate(text(part.operand), part.line), part.line}};
    case Part::Kind::variable: break;
  }
  std::optional<Arguments> values = lookup(part);
  for (std::size_t i = 0; values && i < values->size(); ++i) spend((*values)[i].text.size(), part.line);
  const std::string& operation = part.operation;
  if (!operation.empty() && std::string_view("-=?+").find(operation.back()) != std::string_view::npos)
    return with_default(part, values);
  if (operation == "length" && is_whole_array(part))
    return {{std::to_string(values ? values->size() : 0), part.line}};
  if (!values && is_whole_array(part)) return {};
  if (!values)
    return {{unknowns_.mark({part.line, "$" + part.text, part.text, part.text != "?"}), part.line}};
  for (Argument& value : *values) {
    if (operation == "length" && !Unknowns::any_in(value.text)) {
      value.text = std::to_string(value.text.size());
    } else if (!operation.empty()) {
      value.text = edited(part, value.text);
    }
  }
  return *values;
}

std::string Expander::text(const Word& word) {
  std::string all;
  for (const Part& part : word) all += joined(values_of(part));
  return all;
}

std::string Expander::pattern(const Word& word) {
  std::string all;
  for (const Part& part : word) {
    for (const char c : unknowns_.without_unset(joined(values_of(part)))) {
      if (part.quoted && std::string_view("*?[\\").find(c) != std::string_view::npos) all += '\\';
      all += c;
    }
  }
  return all;
}

Arguments Expander::arguments(const std::vector<Word>& words) {
  Arguments all;
  for (const Word& word : words) {
    bool is_open = false;
    const auto append = [&](std::string_view text, int line) {
      if (!std::exchange(is_open, true)) {
        spend(0, line);
        all.push_back({"", line});
      }
      all.back().text += text;
    };
    const auto append_split = [&](const Argument& value) {
      for (const char c : value.text) {
        if (c == ' ' || c == '\t' || c == '\n') {
          is_open = false;
        } else {
          append({&c, 1}, value.line);
        }
      }
    };
    for (const Part& part : word) {
      Arguments values = values_of(part);
      if (part.quoted && is_whole_array(part) && (part.is_indexed ? part.index[0].text : part.text) == "*")
        values = {{joined(values), part.line}};
      for (const Argument& value : values) {
        if (&value != values.data()) is_open = false;
        if (part.quoted || part.kind == Part::Kind::literal) {
          append(value.text, value.line);
          continue;
        }
        append_split(value);
      }
    }
  }
  return all;
}

}  // namespace sim::shell
