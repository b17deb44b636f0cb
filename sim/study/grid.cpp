#include "sim/study/grid.h"

#include <algorithm>

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// At the separators that are outside brackets and quotes.
std::vector<std::string_view> split_outside_values(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0 || c == '"' || c == '\'') {
      quote = c == quote ? '\0' : (quote != 0 ? quote : c);
    } else if (c == '[' || c == '{' || c == ']' || c == '}') {
      depth += c == '[' || c == '{' ? 1 : -1;
    } else if (c == separator && depth == 0) {
      parts.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  parts.push_back(trim(text.substr(start)));
  return parts;
}

double parse_end(std::string_view text) {
  return text.ends_with('k') ? static_cast<double>(parse_count(text)) : parse_number(text);
}

/// FIRST..LAST, then perhaps :STEP or :xFACTOR.
void add_range(std::string_view text, std::vector<std::string>& values) {
  const std::size_t dots = text.find("..");
  const std::size_t colon = text.find(':');
  const double first = parse_end(text.substr(0, dots));
  const double last = parse_end(text.substr(dots + 2, colon - dots - 2));
  const std::string_view step_text = colon == std::string_view::npos ? "1" : text.substr(colon + 1);
  const bool multiplies = step_text.starts_with('x');
  const double step = parse_end(step_text.substr(multiplies ? 1 : 0));
  const bool needs_a_step =
      colon == std::string_view::npos && (first != std::floor(first) || last != std::floor(last));
  if (last < first || needs_a_step || (multiplies ? step <= 1 || first <= 0 : step <= 0))
    throw BadValue("{} is no rising range; write one as 1..8, 0.5..0.9:0.1 or 4..64:x2", in_quotes(text));
  for (int index = 0;; ++index) {
    const double value = multiplies ? first * std::pow(step, index) : first + index * step;
    // Steps such as 0.1 are not exact.
    if (value > last + 1e-12 * std::abs(last)) return;
    if (std::ssize(values) == SweepGrid::kMostPoints)
      throw BadValue("{} has too many values", in_quotes(text));
    values.push_back(fmt::format("{:.14g}", value));
  }
}

std::vector<std::string> parse_values(std::string_view list) {
  std::vector<std::string> values;
  for (const std::string_view value : split_outside_values(list, ',')) {
    if (value.empty()) throw BadValue("a value is empty in {}", in_quotes(list));
    if (value.find("..") != std::string_view::npos && all_digits(value.substr(0, 1))) {
      add_range(value, values);
    } else {
      values.emplace_back(value);
    }
  }
  return values;
}

}  // namespace

SweepGrid::SweepGrid(std::span<const std::string> texts) {
  if (texts.empty()) throw BadValue("expected at least one, such as --vary cluster.nodes=2,4,8");
  for (const std::string& text : texts) {
    const std::size_t first = paths_.size();
    for (const std::string_view part : split_outside_values(text, ';')) {
      const std::size_t equals = part.find('=');
      const std::string path(trim(part.substr(0, equals)));
      if (equals == std::string_view::npos || path.empty())
        throw BadValue("expected PATH=a,b,c, not {}", in_quotes(part));
      if (std::count(paths_.begin(), paths_.end(), path) > 0)
        throw BadValue("{} is varied twice", in_quotes(path));
      paths_.push_back(path);
      values_.push_back(parse_values(part.substr(equals + 1)));
      if (values_.back().size() != values_[first].size()) {
        throw BadValue("values that move together must be as many, but {} has {} and {} has {}",
                       in_quotes(paths_[first]), values_[first].size(), in_quotes(path),
                       values_.back().size());
      }
    }
    const auto count = static_cast<int>(values_[first].size());
    if (std::int64_t{size_} * count > kMostPoints)
      throw BadValue("the grid has more than {} points", with_separators(kMostPoints));
    size_ *= count;
    for (int& stride : strides_) stride *= count;
    strides_.resize(paths_.size(), 1);
  }
}

std::vector<std::string> SweepGrid::values_at(int point) const {
  std::vector<std::string> values;
  values.reserve(paths_.size());
  for (std::size_t path = 0; path < paths_.size(); ++path)
    values.push_back(values_[path][point / strides_[path] % values_[path].size()]);
  return values;
}

}  // namespace sim
