#include "analysis/sweep_table.h"

#include <algorithm>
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

bool is_number_or_missing(const SweepCell& cell) { return cell.text.empty() || cell.real(); }

bool is_count(const SweepCell& cell) {
  return std::holds_alternative<std::int64_t>(cell.number) && !cell.text.starts_with('-');
}

void check_sweep(const SweepTable& table) {
  for (const std::string_view column : {kFirstResultColumn, {"step_s"}, {"gpu_hours_per_step"}, {"pareto"}}) {
    if (std::count(table.columns.begin(), table.columns.end(), column) == 0)
      throw BadValue("is not a trace, nor a sweep: it has no column {}", column);
  }
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    if (table.rows[row].size() != table.columns.size())
      throw BadValue("is damaged: row {} has {} cells, and the header {}", row + 1, table.rows[row].size(),
                     table.columns.size());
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
    const bool is_text =
        name == "reason" || name == "placement" || !all_cells(table, column, is_number_or_missing);
    const bool is_real = !is_text && (name.ends_with("_s") || !all_cells(table, column, is_count));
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
  check_sweep(table);
  table.rows.resize(file.count_rows("points"));
  std::vector<double> values(table.rows.size());
  for (const std::string& name : table.columns) {
    file.read_rows("points", values.data(), kCellSize, {{{name.c_str(), 0, kCellSize, true}}});
    const bool is_text = file.has(names_path(name));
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
  return table;
}

SweepTable read_sweep_csv(std::string_view text) {
  const std::vector<std::vector<std::string>> lines = read_csv(text);
  SweepTable table;
  if (!lines.empty()) table.columns = lines.front();
  for (std::size_t line = 1; line < lines.size(); ++line) {
    std::vector<SweepCell>& row = table.rows.emplace_back();
    for (const std::string& cell : lines[line]) row.push_back(SweepCell::spelt(cell));
  }
  check_sweep(table);
  return table;
}

}  // namespace sim
