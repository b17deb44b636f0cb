#include "analysis/sweep_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "analysis/hdf5/hdf5_reader.h"
#include "sim/base/csv.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::size_t kCellSize = 8;

/// A slash would start a group.
std::string names_path(std::string column) {
  std::replace(column.begin(), column.end(), '/', '|');
  return "names/" + column;
}

bool all_cells(const SweepTable& table, std::size_t column, bool (*holds)(const SweepCell&)) {
  return std::all_of(table.rows.begin(), table.rows.end(),
                     [&](const auto& row) { return holds(row[column]); });
}

bool is_always_text(std::string_view column) { return column == "reason" || column == "placement"; }

bool is_number_or_missing(const SweepCell& cell) { return cell.text.empty() || cell.real(); }

bool is_count(const SweepCell& cell) {
  return std::holds_alternative<std::int64_t>(cell.number) && !cell.text.starts_with('-');
}

void check_columns(const SweepTable& table) {
  const std::vector<std::string>& columns = table.columns;
  if (columns.size() == 1 && columns.front().find(";pareto") != std::string::npos)
    throw BadValue("has semicolons between its cells; save it with commas, and with decimal points");
  if (columns.size() == 1 && columns.front().find("\tpareto") != std::string::npos)
    throw BadValue("has tabs between its cells; save it with commas");
  for (const std::string_view column : {kFirstResultColumn, {"step_s"}, {"gpu_hours_per_step"}, {"pareto"}}) {
    const auto count = std::count(columns.begin(), columns.end(), column);
    if (count == 0) throw BadValue("is not a trace, nor a sweep: it has no column {}", column);
    if (count > 1) throw BadValue("is damaged: it has the column {} more than once", column);
  }
}

void check_figures(const SweepTable& table) {
  if (table.rows.empty()) throw BadValue("is cut short: it has no points");
  const std::size_t fits = std::ranges::find(table.columns, kFirstResultColumn) - table.columns.begin();
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& name = table.columns[column];
    if (!is_figure_column(name)) continue;
    const bool is_mark = column == fits || name == "pareto";
    const bool must_be_known = name == "step_s" || name == "gpu_hours_per_step";
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      const SweepCell& cell = table.rows[row][column];
      const bool may_be_missing = !must_be_known || table.rows[row][fits].real() != 1;
      if (is_mark ? cell.real() == 0 || cell.real() == 1
                  : cell.real() || (cell.text.empty() && may_be_missing))
        continue;
      throw BadValue("is damaged: in row {}, {} is {}, and not {}", row + 1, name,
                     in_quotes(printable(cell.text)), is_mark ? "0 or 1" : "a number such as 1234.5");
    }
  }
}

}  // namespace

SweepCell SweepCell::of(std::int64_t value) { return {std::to_string(value), value}; }

SweepCell SweepCell::of(double value) {
  // From here on the shortest text of a number has an exponent.
  constexpr double kLeastWithExponent = 1e16;
  if (value == std::floor(value) && std::abs(value) < kLeastWithExponent)
    return of(static_cast<std::int64_t>(value));
  SweepCell cell{fmt::format("{}", value)};
  if (std::isfinite(value)) cell.number = value;
  return cell;
}

SweepCell SweepCell::spelt(std::string_view written) {
  SweepCell cell{std::string(written)};
  if (!is_number(written)) return cell;
  if (written.size() <= std::numeric_limits<std::int64_t>::digits10 &&
      written.find_first_of(".eE") == std::string_view::npos) {
    cell.number = std::int64_t{std::stoll(cell.text)};
  } else {
    cell.number = std::strtod(cell.text.c_str(), nullptr);
  }
  return cell;
}

std::optional<double> SweepCell::real() const {
  if (const auto* whole = std::get_if<std::int64_t>(&number)) return static_cast<double>(*whole);
  if (const auto* value = std::get_if<double>(&number)) return *value;
  return std::nullopt;
}

bool is_figure_column(std::string_view name) {
  constexpr auto kFigures = std::to_array<std::string_view>(
      {"fits", "makespan_s", "step_s", "peak_bytes", "headroom_bytes", "devices", "gpu_hours_per_step",
       "tokens_per_s_per_gpu", "pareto", "cost_per_step", "total_time_s", "total_cost"});
  return std::ranges::find(kFigures, name) != kFigures.end();
}

bool is_varied_column(const SweepTable& table, std::size_t column) {
  const std::vector<std::string>& names = table.columns;
  const auto name = names.begin() + static_cast<std::ptrdiff_t>(column);
  // `placement` is the name of a result, and may also be a path that comes before it.
  const bool is_result_text = is_always_text(*name) && std::find(name + 1, names.end(), *name) == names.end();
  if (name->empty() || is_figure_column(*name) || is_result_text) return false;
  const auto first_result = std::ranges::find(names, kFirstResultColumn);
  const bool is_reordered = std::ranges::find(names, "pareto") < first_result;
  return name < first_result || is_reordered || name->find('.') != std::string::npos;
}

std::vector<std::string> cell_texts(const std::vector<SweepCell>& row) {
  std::vector<std::string> texts;
  texts.reserve(row.size());
  for (const SweepCell& cell : row) texts.push_back(cell.text);
  return texts;
}

std::string sweep_csv(const SweepTable& table) {
  CsvWriter csv;
  csv.row(table.columns);
  for (const std::vector<SweepCell>& row : table.rows) csv.row(cell_texts(row));
  return std::move(csv).finish();
}

std::string sweep_hdf5(const SweepTable& table) {
  hdf5::FileBuilder file;
  file.add_attribute("format", kSweepFormat);
  file.add_attribute("version", kSweepVersion);
  file.add_group("names");
  const std::size_t width = table.columns.size();
  std::vector<std::int64_t> cells(table.rows.size() * width);
  std::vector<hdf5::Column> columns;
  for (std::size_t column = 0; column < width; ++column) {
    const std::string& name = table.columns[column];
    const bool is_text = is_always_text(name) || !all_cells(table, column, is_number_or_missing);
    const bool is_real = !is_text && (name.ends_with("_s") || name == "cost_per_step" ||
                                      name == "total_cost" || !all_cells(table, column, is_count));
    columns.push_back({name.c_str(), column * kCellSize, kCellSize, is_real});
    std::vector<std::string> names;
    std::map<std::string, std::int64_t> index_of;
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      const SweepCell& value = table.rows[row][column];
      std::int64_t& cell = cells[row * width + column];
      if (is_text) {
        cell = index_of.try_emplace(value.text, std::ssize(names)).first->second;
        if (cell == std::ssize(names)) names.push_back(value.text);
      } else {
        cell = is_real ? std::bit_cast<std::int64_t>(value.real().value_or(std::nan("")))
                       : std::get<std::int64_t>(value.number);
      }
    }
    if (is_text) file.add_names(names_path(name).c_str(), names);
  }
  file.add_rows("points", cells.data(), table.rows.size(), width * kCellSize, columns);
  return file.bytes();
}

bool is_sweep_hdf5(std::string_view bytes) {
  return hdf5::FileReader(bytes).text_attribute("format") == kSweepFormat;
}

SweepTable read_sweep_hdf5(std::string_view bytes) {
  const hdf5::FileReader file(bytes);
  if (const int version = file.integer_attribute("version").value_or(0); version > kSweepVersion)
    throw BadValue("is of the newer version {}, and this program reads up to {}; upgrade sim", version,
                   kSweepVersion);
  SweepTable table{file.column_names("points")};
  check_columns(table);
  table.rows.resize(file.count_rows("points"));
  std::vector<double> values(table.rows.size());
  for (const std::string& name : table.columns) {
    file.read_rows("points", values.data(), kCellSize, {{{name.c_str(), 0, kCellSize, true}}});
    const bool is_text = is_always_text(name) || file.has(names_path(name));
    const std::vector<std::string> names =
        is_text ? file.texts(names_path(name)) : std::vector<std::string>();
    for (std::size_t row = 0; row < values.size(); ++row) {
      const double value = values[row];
      if (is_text && (std::isnan(value) || value < 0 || value >= static_cast<double>(names.size())))
        throw BadValue("is damaged: row {} of /points has a {} that points outside its names", row,
                       printable(name));
      table.rows[row].push_back(is_text ? SweepCell::spelt(names[static_cast<std::size_t>(value)])
                                        : (std::isfinite(value) ? SweepCell::of(value) : SweepCell()));
    }
  }
  check_figures(table);
  return table;
}

SweepTable read_sweep_csv(std::string_view text) {
  std::vector<std::vector<std::string>> lines = read_csv(text);
  SweepTable table;
  if (!lines.empty()) {
    for (const std::string& name : lines.front()) table.columns.emplace_back(trim(name));
  }
  check_columns(table);
  for (std::size_t line = 1; line < lines.size(); ++line) {
    // Each line is let go as it is converted, so that a large file is not held twice.
    const std::vector<std::string> cells = std::move(lines[line]);
    if (cells.size() != table.columns.size())
      throw BadValue("is damaged: row {} has {} cells, and the header {}", line, cells.size(),
                     table.columns.size());
    std::vector<SweepCell>& row = table.rows.emplace_back();
    row.reserve(cells.size());
    for (const std::string& cell : cells) row.push_back(SweepCell::spelt(trim(cell)));
  }
  check_figures(table);
  return table;
}

}  // namespace sim
