#pragma once

#include <string>
#include <vector>

#include "sim/cli/console.h"

namespace sim::cli {

/// Columns of text, each as wide as its widest cell. Control characters in a cell are escaped.
class TextTable {
 public:
  /// A heading that starts with > is of a column that is aligned to the right. Empty headings print no line.
  explicit TextTable(std::vector<std::string> headings);

  void add(std::vector<std::string> cells, Tone tone = Tone::plain);
  void print(const Console& console, std::string_view indent = "") const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<std::pair<std::vector<std::string>, Tone>> rows_;
};

/// `text` cut to `width` characters, the last of them an ellipsis.
std::string shortened(std::string_view text, std::size_t width);
/// "12%".
std::string percent(double share);

}  // namespace sim::cli
