#include "sim/cli/text_table.h"

#include <algorithm>

#include "sim/base/text.h"

namespace sim::cli {

TextTable::TextTable(std::vector<std::string> headings) {
  bool any = false;
  for (std::string& heading : headings) {
    right_aligned_.push_back(heading.starts_with('>'));
    if (right_aligned_.back()) heading.erase(0, 1);
    any = any || !heading.empty();
  }
  if (any) add(std::move(headings), Tone::faint);
}

void TextTable::add(std::vector<std::string> cells, Tone tone) {
  cells.resize(right_aligned_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.emplace_back(std::move(cells), tone);
}

void TextTable::print(const Console& console, std::string_view indent) const {
  std::vector<std::size_t> widths(right_aligned_.size());
  for (const auto& [cells, tone] : rows_) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], display_width(cells[i]));
  }
  std::string text;
  for (const auto& [cells, tone] : rows_) {
    std::string line(indent);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - display_width(cells[i]), ' ');
      line += (right_aligned_[i] ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += console.styled(tone, line) + '\n';
  }
  console.write(text);
}

std::string shortened(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  std::size_t end = 0;
  while (display_width(text.substr(0, end + 1)) < width) ++end;
  return std::string(text.substr(0, end)) + "…";
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace sim::cli
