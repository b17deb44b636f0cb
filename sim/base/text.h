// Small text helpers shared by every reader and message.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace sim {

/// A value that cannot be read. The message says what would be right; the caller adds where it stood.
class BadValue : public std::runtime_error {
 public:
  template <class... Args>
  explicit BadValue(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
bool all_digits(std::string_view text);
/// Whether all of `text` is one finite decimal number.
bool is_number(std::string_view text);

/// `text` with control characters escaped, so that a name cannot drive the terminal.
std::string printable(std::string_view text);
/// `text` in quotes for a message, cut short if it is long.
std::string in_quotes(std::string_view text);
/// `text` as one word for a POSIX shell.
std::string shell_word(std::string_view text);
/// The number of code points in UTF-8 `text`.
std::size_t display_width(std::string_view text);

/// "a, b or c".
std::string one_of(std::span<const std::string> choices);
/// The choice that `word` is most likely a slip for, if any is close.
std::optional<std::string> closest(std::string_view word, std::span<const std::string> choices);
/// The end of a message about an unknown `word`: "did you mean 'x'?", or else "use a, b or c".
std::string suggest(std::string_view word, std::span<const std::string> choices);

/// The spelling of an enum whose namespace declares `names_of(Enum)`, an array in enumerator order.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <class Enum>
std::vector<std::string> all_names() {
  const auto names = names_of(Enum{});
  return {names.begin(), names.end()};
}

/// The enumerator spelt `text`, in any letter case.
template <class Enum>
Enum parse_enum(std::string_view text) {
  const auto names = names_of(Enum{});
  const std::string wanted = lower_case(trim(text));
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == wanted) return static_cast<Enum>(i);
  }
  throw BadValue("unknown value {}; {}", in_quotes(text), suggest(wanted, all_names<Enum>()));
}

}  // namespace sim
