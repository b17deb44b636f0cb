#include "sim/base/table.h"

#include <boost/tokenizer.hpp>

#include "sim/base/text.h"

namespace sim {

std::vector<std::string> split_cells(std::string_view line, char separator) {
  using Syntax = boost::escaped_list_separator<char>;
  const Syntax syntax(/*escape=*/"", std::string(1, separator), /*quote=*/"\"");
  std::vector<std::string> cells;
  for (const std::string& cell : boost::tokenizer<Syntax, std::string_view::const_iterator>(line, syntax)) {
    cells.emplace_back(trim(cell));
  }
  return cells;
}

std::vector<TableRow> read_table(std::string_view csv) {
  std::vector<std::string> header;
  std::vector<TableRow> rows;
  for (const std::string_view line : split(csv, '\n')) {
    if (trim(line).empty() || line.starts_with('#')) continue;
    std::vector<std::string> cells = split_cells(line, ',');
    if (header.empty()) {
      header = std::move(cells);
      continue;
    }
    if (cells.size() != header.size()) {
      throw BadValue("the row {} has {} cells, not {}", in_quotes(line), cells.size(), header.size());
    }
    TableRow& row = rows.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) row[header[i]] = std::move(cells[i]);
  }
  return rows;
}

}  // namespace sim
