#include "sim/base/document/yaml_mistakes.h"

#include <yaml-cpp/exceptions.h>

#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::size_t kNotThere = std::string_view::npos;

InvalidInput tab_at(const std::shared_ptr<const Source>& source, std::size_t offset) {
  return {position_in(source, offset), "", "YAML does not allow a tab as indentation; use spaces"};
}

InvalidInput comment_at(const std::shared_ptr<const Source>& source, std::size_t offset) {
  return {position_in(source, offset), "",
          fmt::format("JSON and YAML have no {} comments; remove this one, or start it with #",
                      source->text.substr(offset, 2))};
}

bool starts_a_slash_comment(std::string_view text) {
  return text.starts_with("//") || text.starts_with("/*");
}

std::size_t start_of_line(std::string_view text, std::size_t offset) {
  return text.substr(0, offset).rfind('\n') + 1;
}

/// Gives the offset of the first byte from `offset` on that is neither white space nor in a # comment.
std::size_t skip_blanks(std::string_view text, std::size_t offset) {
  offset = text.find_first_not_of(" \t\n", offset);
  while (offset != kNotThere && text[offset] == '#')
    offset = text.find_first_not_of(" \t\n", text.find('\n', offset));
  return std::min(offset, text.size());
}

/// Gives the offset after the double-quoted text that starts at `offset`.
std::size_t skip_quoted(std::string_view text, std::size_t offset) {
  for (++offset; offset < text.size() && text[offset] != '"'; ++offset)
    offset += text[offset] == '\\' ? 1 : 0;
  return offset + 1;
}

/// Gives the offset after the number, true, false or null that starts at `offset`, or `offset` if none does.
std::size_t skip_literal(std::string_view text, std::size_t offset) {
  const std::size_t end = std::min(text.find_first_of(" \t\n,]}/", offset), text.size());
  const std::string_view word = text.substr(offset, end - offset);
  return is_number(word) || word == "true" || word == "false" || word == "null" ? end : offset;
}

}  // namespace

/// It follows the text for as long as that is JSON. In other YAML, a path may well start with two slashes.
void refuse_comment_in_json(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  const std::size_t first = skip_blanks(text, 0);
  if (starts_a_slash_comment(text.substr(first)) && trim(text.substr(first)).find('\n') != kNotThere)
    throw comment_at(source, first);
  if (!text.substr(first).starts_with('{')) return;
  for (std::size_t at = first; at < text.size(); at = skip_blanks(text, at)) {
    if (starts_a_slash_comment(text.substr(at))) throw comment_at(source, at);
    const bool is_punctuation = std::string_view("{}[]:,").find(text[at]) != kNotThere;
    const std::size_t next =
        is_punctuation ? at + 1 : (text[at] == '"' ? skip_quoted : skip_literal)(text, at);
    if (next == at) return;
    at = next;
  }
}

void refuse_tab_before(const std::shared_ptr<const Source>& source, std::size_t offset) {
  const std::string_view before = std::string_view(source->text).substr(0, offset);
  const std::size_t blanks = before.find_last_not_of(" \t") + 1;
  const std::size_t tab = before.find('\t', blanks);
  if (tab != kNotThere && (blanks == 0 || before[blanks - 1] == '\n')) throw tab_at(source, tab);
}

/// As indentation it would move a key to another map, and after a colon make one text of a key and its value.
void refuse_no_break_space(const std::shared_ptr<const Source>& source, std::size_t offset,
                           std::string_view scalar) {
  const std::size_t after_key = scalar.find(":\u00a0");
  if (!scalar.starts_with("\u00a0") && after_key == kNotThere) return;
  if (source->text.find_first_not_of(' ', start_of_line(source->text, offset)) == offset)
    throw InvalidInput(position_in(source, offset), "",
                       "this has a no-break space, which YAML does not take for a space; use a plain one");
}

InvalidInput explain_yaml_error(const Position& position, std::size_t offset, const std::string& message) {
  const std::shared_ptr<const Source>& source = position.source;
  const std::string_view text = source->text;
  const std::size_t line = start_of_line(text, offset);
  const bool is_in_brackets =
      message == YAML::ErrorMsg::END_OF_MAP_FLOW || message == YAML::ErrorMsg::END_OF_SEQ_FLOW;
  const bool is_json = text.substr(skip_blanks(text, 0)).starts_with('{');
  if (const std::size_t tab = text.find('\t', line);
      !is_in_brackets && !is_json && tab < text.find_first_not_of(" \t", line))
    return tab_at(source, tab);
  // A comment on a line of its own runs on into the next, where the parser notices.
  for (const std::size_t start : {line, start_of_line(text, std::max<std::size_t>(line, 1) - 1)}) {
    const std::size_t content = std::min(text.find_first_not_of(" \t", start), text.size());
    if (starts_a_slash_comment(text.substr(content))) return comment_at(source, content);
  }
  if (offset > 0 && offset < text.size() && text[offset] == '[' && text[offset - 1] != ' ')
    return {position, "", "inside {} or [], a value with brackets needs quotes, as in \"node[0-1]\""};
  if (text.starts_with("```"))
    return {position, "", "a Markdown fence is not YAML; remove the lines with ```"};
  const bool has_no_break_space = text.find("\xC2\xA0") != kNotThere;
  return {
      position, "",
      fmt::format(
          "not valid YAML: {}{}", message,
          has_no_break_space ? "; the file has a no-break space, which YAML does not take for a space" : "")};
}

}  // namespace sim
