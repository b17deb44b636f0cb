#include "scenarios/frameworks/common/shell/text_edits.h"

#include <algorithm>

#include <fnmatch.h>

#include "scenarios/frameworks/common/shell/unknowns.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

/// Extended patterns, such as @(a|b), are left alone.
bool can_match(const std::string& pattern, const std::string& text) {
  for (std::size_t i = 1; i < pattern.size(); ++i) {
    if (pattern[i] == '(' && std::string_view("@+!*?").find(pattern[i - 1]) != std::string_view::npos)
      return false;
  }
  return !Unknowns::any_in(pattern + text) && !pattern.ends_with('\\') &&
         (pattern.find_first_of("?[") == std::string::npos || is_plain_ascii(pattern + text));
}

bool is_match(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

/// Gives the length of the longest match that begins at `start`.
std::optional<std::size_t> longest_match(const std::string& pattern, const std::string& text,
                                         std::size_t start) {
  const std::size_t left = text.size() - start;
  const bool has_star = pattern.find('*') != std::string::npos;
  for (std::size_t length = (has_star ? left : std::min(left, pattern.size())) + 1; length-- > 0;) {
    if (is_match(pattern, text.substr(start, length))) return length;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = text.find_first_not_of(" \t\n", start)) != std::string_view::npos;
       start += words.back().size())
    words.push_back(text.substr(start, text.find_first_of(" \t\n", start) - start));
  return words;
}

bool is_plain_ascii(std::string_view text) {
  return !Unknowns::any_in(text) && std::ranges::all_of(text, [](unsigned char c) { return c < 128; });
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || digits.size() > 15 || !all_digits(digits)) return std::nullopt;
  return std::stoll(std::string(text));
}

std::optional<bool> matches(const std::string& pattern, const std::string& text) {
  if (pattern == "*") return true;
  return can_match(pattern, text) ? std::optional(is_match(pattern, text)) : std::nullopt;
}

std::optional<std::string> without_affix(const std::string& text, const std::string& pattern,
                                         std::string_view operation) {
  // The last part of a path may be known though its folder is not.
  const std::size_t slash = text.rfind('/');
  if (slash != std::string::npos && operation == "##" && pattern == "*/") return text.substr(slash + 1);
  if (slash != std::string::npos && operation == "%" && !Unknowns::any_in(text.substr(slash))) {
    if (pattern == "/*") return text.substr(0, slash);
    if (pattern == "/") return text.ends_with('/') ? text.substr(0, slash) : text;
  }
  if (!can_match(pattern, text)) return std::nullopt;
  for (std::size_t step = 0; step <= text.size(); ++step) {
    const std::size_t length = operation.size() == 2 ? text.size() - step : step;
    const std::size_t kept = text.size() - length;
    if (operation.front() == '#' && is_match(pattern, text.substr(0, length))) return text.substr(length);
    if (operation.front() == '%' && is_match(pattern, text.substr(kept))) return text.substr(0, kept);
  }
  return text;
}

std::optional<std::string> with_replacement(const std::string& text, const std::string& pattern,
                                            const std::string& replacement, std::string_view operation) {
  // What & means in a replacement depends on the release of bash.
  if (!can_match(pattern, text) || replacement.find_first_of("&\\") != std::string::npos) return std::nullopt;
  if (operation == "/#" || operation == "/%") {
    const bool is_prefix = operation == "/#";
    const std::string rest = *without_affix(text, pattern, is_prefix ? "##" : "%%");
    if (rest == text && !is_match(pattern, "")) return text;
    return is_prefix ? replacement + rest : rest + replacement;
  }
  if (pattern.starts_with('#') || pattern.starts_with('%')) return std::nullopt;
  if (text.empty()) return !pattern.empty() && is_match(pattern, "") ? replacement : "";
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = longest_match(pattern, text, at).value_or(0);
    result += length > 0 ? replacement : text.substr(at, 1);
    at += std::max<std::size_t>(length, 1);
    if (length > 0 && operation == "/") return result + text.substr(at);
  }
  return result;
}

std::optional<std::string> with_case(std::string text, std::string_view operation) {
  if (!is_plain_ascii(text)) return std::nullopt;
  for (char& c : text) {
    c = static_cast<char>(operation.front() == '^' ? std::toupper(c) : std::tolower(c));
    if (operation.size() == 1) break;
  }
  return text;
}

std::optional<std::string> without_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      plain += text[i];
      continue;
    }
    const std::size_t known = ++i < text.size() ? std::string_view("nt\\").find(text[i]) : std::string::npos;
    if (known == std::string::npos) return std::nullopt;
    plain += "\n\t\\"[known];
  }
  return plain;
}

}  // namespace sim::shell
