// The one file that includes nlohmann-json, which is slow to compile and to lint.
#include "sim/base/json_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <boost/locale/utf.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace sim {
namespace {

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80U; }

bool may_need_escape(char c) {
  return !is_ascii(c) || c < ' ' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&';
}

/// The length of the UTF-8 character at the start of `text`, or 0 if there is none.
std::size_t character_size(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* end = text.data();
  const utf::code_point point = utf::utf_traits<char>::decode(end, text.data() + text.size());
  return point == utf::illegal || point == utf::incomplete ? 0 : end - text.data();
}

}  // namespace

void JsonWriter::break_line(int depth) {
  text_ += '\n';
  if (style_ == Style::indented) text_.append(2 * static_cast<std::size_t>(depth), ' ');
}

void JsonWriter::start_value() {
  if (std::exchange(follows_key_, false)) return;
  if (!std::exchange(level_.is_empty, false)) text_ += ',';
  if (level_.breaks_lines) break_line(level_.depth);
}

JsonWriter::Level JsonWriter::open(char opener, bool breaks_lines) {
  start_value();
  text_ += opener;
  return std::exchange(level_, {.depth = level_.depth + 1, .breaks_lines = breaks_lines});
}

void JsonWriter::close(char closer, Level outer) {
  if (level_.breaks_lines && !level_.is_empty) break_line(outer.depth);
  text_ += closer;
  level_ = outer;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ':';
  if (style_ == Style::indented) text_ += ' ';
  follows_key_ = true;
  return *this;
}

void JsonWriter::literal(std::string_view text) {
  start_value();
  text_ += text;
}

void JsonWriter::null() { literal("null"); }

void JsonWriter::integer(std::int64_t number) {
  const fmt::format_int digits(number);
  literal({digits.data(), digits.size()});
}

void JsonWriter::thousandths(std::int64_t count) {
  literal(fmt::format("{}{}.{:03}", count < 0 ? "-" : "", std::abs(count / 1000), std::abs(count % 1000)));
}

void JsonWriter::value(double number) {
  if (!std::isfinite(number)) {
    null();
    return;
  }
  // Both spellings read back exactly, but their last digits may differ, and a trace's bytes include these.
  literal(style_ == Style::indented ? nlohmann::json(number).dump() : fmt::to_string(number));
}

void JsonWriter::escape(char c) {
  constexpr std::string_view kControls = "\b\f\n\r\t";
  constexpr std::string_view kLetters = "bfnrt";
  const bool is_for_people = style_ == Style::indented;
  if (c == '"' || c == '\\') {
    text_ += {'\\', c};
  } else if (is_for_people && c >= ' ') {
    text_ += c;
  } else if (is_for_people && kControls.find(c) != std::string_view::npos) {
    text_ += {'\\', kLetters[kControls.find(c)]};
  } else {
    text_ += fmt::format("\\u{:04x}", static_cast<int>(c));
  }
}

void JsonWriter::value(std::string_view text) {
  start_value();
  text_ += '"';
  while (true) {
    const std::size_t plain =
        std::find_if(text.begin(), text.end(), [](char c) { return may_need_escape(c); }) - text.begin();
    text_ += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const std::size_t size = character_size(text);
    if (is_ascii(text.front())) {
      escape(text.front());
    } else {
      text_ += size == 0 ? "\uFFFD" : text.substr(0, size);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  text_ += '"';
}

}  // namespace sim
