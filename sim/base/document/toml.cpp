#include "sim/base/document/toml.h"

#include <algorithm>
#include <sstream>

#include "sim/base/document/limits.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

// Some mistakes in a file break an assertion of toml++ just before it reports them. With NDEBUG it would take
// its assertions for facts, so they are switched off in this way instead.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

namespace sim {
namespace {

/// toml++ looks through all earlier tables for each new one.
constexpr std::size_t kMostTables = 50'000;

/// toml++ 3.3 has undefined behaviour when it asks whether a letter such as é is white space. It asks that
/// outside strings and comments, where TOML has only ASCII, and of what follows a backslash and its spaces.
void check_is_ascii(const std::shared_ptr<const Source>& source, std::size_t offset) {
  if (offset < source->text.size() && static_cast<unsigned char>(source->text[offset]) >= 0x80)
    throw InvalidInput(
        position_in(source, offset), "",
        "only ASCII is read here; retype this character, which may be a special space or quote");
}

/// Gives the offset of the last character of the string or comment that opens at `start`.
std::size_t end_of_text(const std::shared_ptr<const Source>& source, std::size_t start) {
  const std::string_view text = source->text;
  const char quote = text[start];
  if (quote == '#') return std::min(text.find('\n', start), text.size()) - 1;
  const std::string triple(3, quote);
  const bool is_long = text.substr(start).starts_with(triple);
  for (std::size_t i = start + (is_long ? 3 : 1); i < text.size(); ++i) {
    if (text[i] == '\\' && quote == '"') {
      check_is_ascii(source, text.find_first_not_of(" \t\n", ++i));
    } else if (is_long && text.substr(i).starts_with(triple)) {
      return std::min(text.find_first_not_of(quote, i), text.size()) - 1;
    } else if (!is_long && text[i] == quote) {
      return i;
    }
  }
  return text.size();
}

/// toml++ sets no limit on the parts of a dotted key, and frees its tree by recursion. So the punctuation is
/// counted first.
void check_punctuation(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  std::size_t values = 0;
  std::size_t tables = 0;
  std::size_t dots = 0;
  std::size_t depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    check_is_ascii(source, i);
    const bool opens = c == '[' || c == '{';
    if (c == '"' || c == '\'' || c == '#') i = end_of_text(source, i);
    if (c == '=' || c == ',') ++values;
    if (c == '=' || c == ',' || c == '\n') dots = 0;
    if (c == '.') ++dots;
    if (c == '.' || opens) ++tables;
    if (opens) ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (dots + depth > kDeepestNesting) throw too_deep(position_in(source, i));
    if (values > kMostValues) throw too_many_values(position_in(source, i));
    if (tables > kMostTables)
      throw InvalidInput(position_in(source, i), "",
                         fmt::format("the document passes the limit of {} tables", kMostTables));
  }
}

Position start_of(const toml::source_region& region, const std::shared_ptr<const Source>& source) {
  return {source, static_cast<int>(region.begin.line), static_cast<int>(region.begin.column)};
}

std::string scalar_text(const toml::node& value) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* integer = value.as_integer()) return std::to_string(integer->get());
  if (const auto* real = value.as_floating_point()) return fmt::format("{}", real->get());
  std::ostringstream written;
  written << toml::node_view(value);
  return written.str();
}

Node converted(const toml::node& value, const std::shared_ptr<const Source>& source, std::size_t depth) {
  const Position position = start_of(value.source(), source);
  if (depth > kDeepestNesting) throw too_deep(position);
  Node node;
  if (const toml::table* table = value.as_table()) {
    node = Node::map();
    for (const auto& [key, member] : *table)
      node.entries.push_back(
          {std::string(key.str()), converted(member, source, depth + 1), start_of(key.source(), source)});
    std::ranges::stable_sort(node.entries, {}, [](const Entry& entry) {
      return std::pair(entry.key_position.line, entry.key_position.column);
    });
  } else if (const toml::array* array = value.as_array()) {
    node = Node::list();
    for (const toml::node& item : *array) node.items.push_back(converted(item, source, depth + 1));
  } else {
    node = Node::text(scalar_text(value));
  }
  node.position = position;
  return node;
}

}  // namespace

Node parse_toml(const std::shared_ptr<const Source>& source) {
  if (source->text.size() > kLargestSource)
    throw InvalidInput({source}, "",
                       fmt::format("this is larger than the limit of {} MiB", kLargestSource >> 20));
  check_punctuation(source);
  try {
    return converted(toml::parse(source->text), source, 0);
  } catch (const toml::parse_error& error) {
    throw InvalidInput(start_of(error.source(), source), "",
                       fmt::format("this is not TOML: {}", printable(error.description())));
  }
}

}  // namespace sim
