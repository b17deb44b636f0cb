#include "scenarios/frameworks/common/shell/utilities.h"

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

using Operands = std::span<const Argument>;
using Printed = std::optional<std::string>;

bool take_option(Operands& operands, std::string_view option) {
  const bool is_here = !operands.empty() && operands.front().text == option;
  if (is_here) operands = operands.subspan(1);
  return is_here;
}

Printed echoed(Operands operands) {
  std::string options;
  for (; !operands.empty(); operands = operands.subspan(1)) {
    const std::string& word = operands.front().text;
    if (word.size() < 2 || word[0] != '-' || word.find_first_not_of("neE", 1) != std::string::npos) break;
    options += word;
  }
  const std::size_t last = options.find_last_of("eE");
  const Printed text = last != std::string::npos && options[last] == 'e' ? without_escapes(joined(operands))
                                                                         : joined(operands);
  return text && options.find('n') == std::string::npos ? *text + '\n' : text;
}

/// `conversion` is what follows the percent sign: s or d, after an optional width.
Printed converted_for_printf(std::string_view conversion, const std::string& value) {
  if (conversion == "s") return value;
  const std::string_view flags = conversion.substr(0, conversion.size() - 1);
  const std::optional<std::int64_t> width = flags.empty() ? 0 : integer_in(flags);
  if (!width || std::abs(*width) > 99 || flags.starts_with("-0") || !is_plain_ascii(value))
    return std::nullopt;
  const std::optional<std::int64_t> number = value.empty() ? 0 : integer_in(value);
  const bool is_decimal = number && (value.empty() || value == std::to_string(*number));
  if (conversion.back() != 's' && (conversion.back() != 'd' || !is_decimal)) return std::nullopt;
  if (conversion.back() == 'd' && flags.starts_with('0') && *width > 0)
    return fmt::format("{:0{}}", *number, *width);
  const std::string text = conversion.back() == 'd' ? std::to_string(*number) : value;
  const std::string padding(std::max<std::int64_t>(std::abs(*width) - std::ssize(text), 0), ' ');
  return *width < 0 ? text + padding : padding + text;
}

Printed counted(Context& context, Operands operands) {
  std::string separator = "\n";
  if (operands.size() > 1 && operands[0].text.starts_with("-s")) {
    const bool is_apart = operands[0].text == "-s";
    separator = is_apart ? operands[1].text : operands[0].text.substr(2);
    operands = operands.subspan(is_apart ? 2 : 1);
  }
  std::vector<std::int64_t> bounds;
  for (const Argument& operand : operands) {
    if (!integer_in(operand.text)) return std::nullopt;
    bounds.push_back(*integer_in(operand.text));
  }
  if (bounds.empty() || bounds.size() > 3) return std::nullopt;
  const std::int64_t first = bounds.size() > 1 ? bounds[0] : 1;
  const std::int64_t step = bounds.size() > 2 ? bounds[1] : 1;
  constexpr std::int64_t kMostNumbers = 1024;
  if (step == 0 || (bounds.back() - first) / step > kMostNumbers) return std::nullopt;
  std::string text;
  for (std::int64_t number = first; step > 0 ? number <= bounds.back() : number >= bounds.back();
       number += step) {
    context.spend(separator.size());
    text += (text.empty() ? "" : separator) + std::to_string(number);
  }
  return text.empty() ? text : text + '\n';
}

/// Only sums and products of integers are interpreted. A result of 0 is left out, since expr fails on it.
Printed evaluated(Context& context, Operands operands) {
  std::string expression;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::string& word = operands[i].text;
    const bool is_sign = word.size() == 1 && word.find_first_of("+-*/%") == 0;
    if (i % 2 == 0 ? !integer_in(word) : !is_sign) return std::nullopt;
    expression += is_sign ? word : fmt::format("({})", *integer_in(word));
  }
  if (operands.size() < 3 || operands.size() % 2 == 0) return std::nullopt;
  const std::string value = calculate(context, expression);
  return value == "0" || Unknowns::any_in(value) ? std::nullopt : Printed(value + '\n');
}

Printed part_of_path(bool is_folder, Operands operands) {
  const bool ends_options = take_option(operands, "--");
  if (operands.empty() || operands.size() > (is_folder ? 1 : 2) ||
      (!ends_options && joined(operands).starts_with('-')))
    return std::nullopt;
  std::string path = operands[0].text;
  path.erase(path.find_last_not_of('/') + 1);
  const std::size_t slash = path.rfind('/');
  std::string name = path.substr(slash + 1);
  if (path.empty() || Unknowns::any_in(name + joined(operands.subspan(1)))) return std::nullopt;
  if (is_folder) {
    if (slash == std::string::npos) return ".\n";
    const std::size_t end = path.find_last_not_of('/', slash);
    return (end == std::string::npos ? "/" : path.substr(0, end + 1)) + '\n';
  }
  if (operands.size() == 2 && operands[1].text.starts_with('-') && !ends_options) return std::nullopt;
  if (operands.size() == 2 && name != operands[1].text && name.ends_with(operands[1].text))
    name.erase(name.size() - operands[1].text.size());
  return name + '\n';
}

Printed real_path(ScriptFiles& files, Operands operands) {
  take_option(operands, "--");
  if (operands.size() != 1 || operands[0].text.empty() || operands[0].text.starts_with('-'))
    return std::nullopt;
  const std::string path = files.absolute(operands[0].text);
  if (Unknowns::any_in(path)) return path + '\n';
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error).string();
  return error ? std::nullopt : Printed(real + '\n');
}

/// Gives the characters of a set of tr, if it is plain text or names the letters of one case.
Printed characters_in(const std::string& set) {
  const std::string lower = "abcdefghijklmnopqrstuvwxyz";
  if (set == "[:lower:]" || set == "a-z") return lower;
  if (set == "[:upper:]" || set == "A-Z") return with_case(lower, "^^");
  const bool has_range = set.size() > 1 && set.find_first_of("-[") != std::string::npos;
  return has_range || set.empty() || !is_plain_ascii(set) ? std::nullopt : without_escapes(set);
}

Printed translated(Operands operands, const std::string& input) {
  const bool deletes = take_option(operands, "-d");
  if (operands.size() != (deletes ? 1 : 2) || !is_plain_ascii(input)) return std::nullopt;
  const Printed from = characters_in(operands.front().text);
  const Printed to = characters_in(operands.back().text);
  if (!from || !to || from->size() > 128 || (to->size() > 1 && to->size() != from->size()))
    return std::nullopt;
  std::string text;
  for (const char c : input) {
    const std::size_t at = from->rfind(c);
    if (at == std::string::npos) text += c;
    if (at != std::string::npos && !deletes) text += (*to)[std::min(at, to->size() - 1)];
  }
  return text;
}

Printed filtered(Context& context, ScriptFiles& files, const std::string& name, Operands operands) {
  if (name == "cat" && operands.size() == 1) {
    const std::string* text = files.written(operands[0].text);
    return text != nullptr ? Printed(*text) : std::nullopt;
  }
  if (name == "cat") return operands.empty() ? Printed(context.take_input()) : std::nullopt;
  const std::string input = context.take_input();
  if (name == "tr") return translated(operands, input);
  if (operands.size() != 1 || !is_plain_ascii(input)) return std::nullopt;
  if (operands[0].text == "-w") return fmt::format("{}\n", words_of(input).size());
  if (operands[0].text == "-l") return fmt::format("{}\n", std::ranges::count(input, '\n'));
  return std::nullopt;
}

}  // namespace

std::optional<std::string> formatted(Context& context, Operands operands) {
  const bool ends_options = take_option(operands, "--");
  if (operands.empty() || first_uncounted(operands) != nullptr || Unknowns::any_in(operands[0].text) ||
      (!ends_options && operands[0].text.starts_with('-')))
    return std::nullopt;
  const Printed format = without_escapes(operands[0].text);
  if (!format) return std::nullopt;
  std::string text;
  // The format is used again for as long as operands are left.
  for (std::size_t next = 1;;) {
    context.spend(8 * format->size());
    const std::size_t first = next;
    for (std::string_view rest = *format; !rest.empty();) {
      const std::size_t end = rest.front() == '%' ? rest.find_first_not_of("-0123456789", 1) : 0;
      if (end == std::string_view::npos) return std::nullopt;
      Printed piece(rest.substr(0, 1));
      if (end > 0 && !rest.starts_with("%%"))
        piece = converted_for_printf(rest.substr(1, end), next < operands.size() ? operands[next].text : "");
      next += end > 0 && !rest.starts_with("%%") ? 1 : 0;
      if (!piece) return std::nullopt;
      text += *piece;
      rest.remove_prefix(end + 1);
    }
    if (next == first || next >= operands.size()) return text;
  }
}

std::optional<std::string> output_of(Context& context, ScriptFiles& files, Operands command) {
  const std::string& name = command.front().text;
  Operands operands = command.subspan(1);
  if (name == "echo") return echoed(operands);
  if (name == "printf") return formatted(context, operands);
  if (name == "seq") return counted(context, operands);
  if (name == "expr") return evaluated(context, operands);
  if (name == "dirname" || name == "basename") return part_of_path(name == "dirname", operands);
  if (name == "realpath" || (name == "readlink" && take_option(operands, "-f")))
    return real_path(files, operands);
  if (name == "pwd" && take_option(operands, "-P")) return real_path(files, Arguments{{"."}});
  if (name == "pwd") return files.absolute(".") + '\n';
  if (name == "cat" || name == "tr" || name == "wc") return filtered(context, files, name, operands);
  return std::nullopt;
}

}  // namespace sim::shell
