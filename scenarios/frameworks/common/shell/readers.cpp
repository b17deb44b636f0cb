#include "scenarios/frameworks/common/shell/fields.h"
#include "scenarios/frameworks/common/shell/variable_commands.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

struct ReadOptions {
  std::map<char, std::string> given;
  std::vector<std::string> names;

  bool has_only(std::string_view letters) const {
    return std::ranges::all_of(given,
                               [&](const auto& one) { return letters.find(one.first) != std::string::npos; });
  }
};

ReadOptions options_of(std::span<const Argument> words, std::string_view with_values) {
  ReadOptions options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& text = word->text;
    if (!text.starts_with('-')) options.names.push_back(text);
    for (std::size_t i = 1; text.starts_with('-') && i < text.size(); ++i) {
      std::string& value = options.given[text[i]];
      if (with_values.find(text[i]) == std::string_view::npos) continue;
      value = i + 1 < text.size() || word + 1 == words.end() ? text.substr(i + 1) : (++word)->text;
      break;
    }
  }
  return options;
}

Arguments fields_in(Context& context, const std::string& line) {
  Arguments fields;
  add_fields(context, {{context.word(line)}}, false, fields);
  return fields;
}

/// Each name but the last takes a field, and the last takes the rest of the line.
void assign_fields(Context& context, std::span<const std::string> names, std::string line) {
  const std::string separators = context.separators();
  std::string blanks = separators;
  std::erase_if(blanks, [](char c) { return c != ' ' && c != '\t' && c != '\n'; });
  line.erase(line.find_last_not_of(blanks) + 1);
  line.erase(0, line.find_first_not_of(blanks));
  for (const std::string& name : names) {
    const Arguments fields = fields_in(context, line);
    const std::string first = fields.empty() ? "" : fields.front().text;
    assign_to(context, name, context.word(&name == &names.back() && fields.size() > 1 ? line : first));
    line.erase(0, line.find_first_not_of(blanks, first.size()));
    if (line.find_first_of(separators) == 0) line.erase(0, line.find_first_not_of(blanks, 1));
  }
}

void assign_array(Context& context, const std::string& name, Arguments values) {
  if (!is_name(name)) return assign_to(context, name, {});
  context.assign_list(name, std::move(values));
}

void leave_input(Context& context, std::string rest) {
  if (Variable* input = context.find(kInput)) input->values = {context.word(std::move(rest))};
}

Truth run_mapfile(Context& context, std::span<const Argument> command) {
  const ReadOptions options = options_of(command.subspan(1), "dnOsuCc");
  if (options.given.contains('C')) context.forget_all(context.mark("the callback of mapfile"));
  const std::string input = context.take_input();
  Arguments lines;
  if (Unknowns::any_in(input) || !options.has_only("t")) {
    lines = {context.any_words(context.mark(command.front().text))};
    leave_input(context, lines.front().text);
  } else {
    for (std::string_view rest = input; !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      context.spend(0);
      lines.push_back(context.word(std::string(rest.substr(0, end + (options.given.contains('t') ? 0 : 1)))));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  assign_array(context, options.names.empty() ? "MAPFILE" : options.names.front(), std::move(lines));
  return {};
}

}  // namespace

Truth run_reader(Context& context, std::span<const Argument> command) {
  if (command.front().text != "read") return run_mapfile(context, command);
  const ReadOptions options = options_of(command.subspan(1), "adinNptu");
  const std::string input = context.take_input();
  const std::size_t end = input.find('\n');
  const std::string line = input.substr(0, end);
  const bool is_known = options.has_only("ra") && !Unknowns::any_in(line + context.separators()) &&
                        (options.given.contains('r') || line.find('\\') == std::string::npos);
  const std::string doubt =
      is_known ? "" : (Unknowns::any_in(line) ? context.mark_like(line) : context.mark("read"));
  leave_input(context, is_known ? input.substr(std::min(line.size() + 1, input.size())) : doubt);
  if (options.given.contains('a')) {
    assign_array(context, options.given.at('a'),
                 is_known ? fields_in(context, line) : Arguments{context.any_words(doubt)});
  } else if (options.names.empty()) {
    context.assign("REPLY", context.word(is_known ? line : doubt));
  } else if (is_known) {
    assign_fields(context, options.names, line);
  } else {
    for (const std::string& name : options.names)
      assign_to(context, name, context.word(context.mark("read")));
  }
  return {end != std::string::npos, doubt};
}

}  // namespace sim::shell
