// What bash does to a text that is known. Each gives nothing for a form that it does not interpret.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sim::shell {

/// Splits at blanks.
std::vector<std::string_view> words_of(std::string_view text);
/// Lengths and letter cases depend on the locale unless this holds. No text with a mark is plain.
bool is_plain_ascii(std::string_view text);
/// Reads a decimal integer of a safe size, as `test` and `seq` do.
std::optional<std::int64_t> integer_in(std::string_view text);

/// Says whether all of `text` matches a glob.
std::optional<bool> matches(const std::string& pattern, const std::string& text);
/// This is ${X#pattern}, with any of #, ##, % and %%.
std::optional<std::string> without_affix(const std::string& text, const std::string& pattern,
                                         std::string_view operation);
/// This is ${X/pattern/replacement}, with any of /, //, /# and /%.
std::optional<std::string> with_replacement(const std::string& text, const std::string& pattern,
                                            const std::string& replacement, std::string_view operation);
/// This is ${X^^}, with any of ^, ^^, "," and ",,".
std::optional<std::string> with_case(std::string text, std::string_view operation);
/// Interprets \n, \t and \\.
std::optional<std::string> without_escapes(std::string_view text);

}  // namespace sim::shell
