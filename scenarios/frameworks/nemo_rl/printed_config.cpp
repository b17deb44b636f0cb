#include "scenarios/frameworks/nemo_rl/printed_config.h"

#include <algorithm>

#include "scenarios/frameworks/common/console_text.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim::nemo_rl {
namespace {

/// Gives the length of the Python string with which `text` starts.
std::size_t length_of_string(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text.front()) end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// From 0.7 the config is a Pydantic model, which prints on one line as Name(key=value, ...). This rewrites
/// it as dicts.
std::string as_dicts(std::string_view text) {
  std::string dicts;
  std::string closers;
  while (!text.empty()) {
    const std::size_t name =
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (name == std::string_view::npos) break;
    const char sign = text[name];
    std::size_t taken = name + 1;
    if (sign == '(') {
      dicts += name > 0 ? '{' : '(';
      closers += name > 0 ? '}' : ')';
    } else if (sign == '=') {
      dicts += fmt::format("'{}': ", text.substr(0, name));
    } else if (sign == ')' && !closers.empty()) {
      dicts += fmt::format("{}{}", text.substr(0, name), closers.back());
      closers.pop_back();
    } else {
      if (sign == '\'' || sign == '"') taken = name + length_of_string(text.substr(name));
      dicts += text.substr(0, taken);
    }
    text.remove_prefix(taken);
  }
  return dicts;
}

}  // namespace

std::optional<Node> find_printed_config(const std::shared_ptr<const Source>& log) {
  const std::string_view text = log->text;
  const std::size_t heading = text.find("Final config:");
  if (heading == std::string_view::npos) return std::nullopt;
  const std::size_t dict = text.find("{'", heading);
  const std::size_t model = text.find("MasterConfig(", heading);
  if (dict == model) return std::nullopt;
  if (dict < model) return parse_printed_value(log, dict);
  // Blank lines keep the line's number for messages.
  const std::string before(std::count(text.begin(), text.begin() + model, '\n'), '\n');
  const std::string line = as_dicts(text.substr(model, text.find('\n', model) - model));
  return parse_printed_value(std::make_shared<Source>(Source{log->name, before + line}), before.size());
}

}  // namespace sim::nemo_rl
