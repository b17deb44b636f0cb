#include "sim/base/csv.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace sim {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool starts_a_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' ");
  return first != kNowhere && std::string_view("=+-@\t\r\n").find(text[first]) != kNowhere &&
         !is_number(text);
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

bool starts_with_hash(std::string_view text) { return trim(first_line(text)).starts_with('#'); }

}  // namespace

UnclosedQuote::UnclosedQuote(int line)
    : BadValue(R"(a quote on line {} is not closed; end the cell with ", and write a quote inside it as "")",
               line),
      line_(line) {}

/// Titles above a table and text inside it may hold the other separators, but not in every row.
std::string_view CsvReader::separator_of(std::string_view text) {
  constexpr std::string_view kCandidates = "\t;,";
  if (text.find('\t') == kNowhere && text.find(';') == kNowhere) return ",";
  std::array<int, kCandidates.size()> rows_in_a_run{};
  CsvReader reader(text, kCandidates);
  try {
    while (const std::optional<CsvRow> row = reader.next()) {
      if (row->may_be_comment || reader.separators_in_row_.empty()) continue;
      for (std::size_t i = 0; i < kCandidates.size(); ++i) {
        const bool is_in_row = reader.separators_in_row_.find(kCandidates[i]) != kNowhere;
        rows_in_a_run[i] = is_in_row ? rows_in_a_run[i] + 1 : 0;
      }
    }
  } catch (const UnclosedQuote&) {
    // The rows so far decide. If the quote opens a cell under their separator too, reading reports it.
  }
  const auto* longest = std::max_element(rows_in_a_run.begin(), rows_in_a_run.end());
  return *longest == 0 ? "," : kCandidates.substr(longest - rows_in_a_run.begin(), 1);
}

std::string_view CsvReader::take(std::size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
  return taken;
}

bool CsvReader::ends_cell(std::size_t offset) const {
  return offset == rest_.size() || rest_[offset] == '\n' || separators_.find(rest_[offset]) != kNowhere ||
         rest_.substr(offset).starts_with("\r\n");
}

/// Quotes are plain text here. A phrase such as `say "a, b"` stays in one cell, while `5"` opens nothing.
std::string_view CsvReader::take_unquoted() {
  std::size_t end = 0;
  for (; !ends_cell(end); ++end) {
    if (rest_[end] != '"' || end == 0 || std::isalnum(static_cast<unsigned char>(rest_[end - 1])) != 0)
      continue;
    const std::size_t partner = rest_.find_first_of("\"\n", end + 1);
    if (partner != kNowhere && rest_[partner] == '"') end = partner;
  }
  return take(end);
}

std::string CsvReader::take_cell() {
  std::size_t start = 0;
  while (!ends_cell(start) && (rest_[start] == ' ' || rest_[start] == '\t')) ++start;
  if (!rest_.substr(start).starts_with('"')) return std::string(take_unquoted());

  const int opened_on = line_;
  take(start + 1);
  std::string cell;
  while (true) {
    cell += take(rest_.find('"'));
    if (take(1).empty()) throw UnclosedQuote(opened_on);
    if (!rest_.starts_with('"')) break;
    cell += take(1);
  }
  // If text follows a quote on a later line, that quote belongs to another row and closes nothing.
  const std::string_view after = take_unquoted();
  if (trim(after).empty()) return cell;
  if (line_ != opened_on) throw UnclosedQuote(opened_on);
  return cell.append(after);
}

CsvRow CsvReader::take_row() {
  CsvRow row{.line = line_, .may_be_comment = starts_with_hash(rest_)};
  separators_in_row_.clear();
  while (true) {
    row.cells.push_back(take_cell());
    const std::string_view end = take(rest_.starts_with("\r\n") ? 2 : 1);
    if (end.empty() || end.ends_with('\n')) return row;
    // A tab at the end of a line may be mere white space.
    if (end != "\t" || !trim(first_line(rest_)).empty()) separators_in_row_ += end;
  }
}

std::optional<CsvRow> CsvReader::next() {
  while (!rest_.empty()) {
    if (is_above_first_row_ && starts_with_hash(rest_)) {
      take(first_line(rest_).size() + 1);
      continue;
    }
    CsvRow row = take_row();
    if (std::all_of(row.cells.begin(), row.cells.end(), [](const auto& cell) { return trim(cell).empty(); }))
      continue;
    is_above_first_row_ = false;
    return row;
  }
  return std::nullopt;
}

void CsvWriter::start_cell() {
  if (is_in_row_) text_ += ',';
  is_in_row_ = true;
}

void CsvWriter::cell(std::string_view text) {
  start_cell();
  const bool would_be_comment = text_.empty() && starts_with_hash(text);
  const bool is_quoted = would_be_comment || text.find_first_of(",;\"\t\r\n") != kNowhere;
  if (is_quoted) text_ += '"';
  if (starts_a_formula(text)) text_ += '\'';
  if (is_quoted) {
    for (const char c : text) text_.append(c == '"' ? 2 : 1, c);
    text_ += '"';
  } else {
    text_ += text;
  }
}

void CsvWriter::cell(std::int64_t number) {
  start_cell();
  const fmt::format_int digits(number);
  text_.append(digits.data(), digits.size());
}

void CsvWriter::end_row() {
  text_ += '\n';
  is_in_row_ = false;
}

void CsvWriter::row(std::span<const std::string> cells) {
  for (const std::string& text : cells) cell(text);
  end_row();
}

std::vector<std::vector<std::string>> read_csv(std::string_view text) {
  std::vector<std::vector<std::string>> rows;
  CsvReader reader(text, ",");
  while (std::optional<CsvRow> row = reader.next()) {
    for (std::string& cell : row->cells) {
      if (cell.starts_with('\'') && starts_a_formula(std::string_view(cell).substr(1))) cell.erase(0, 1);
    }
    rows.push_back(std::move(row->cells));
  }
  return rows;
}

std::vector<TableRow> read_table(std::string_view csv) {
  std::vector<TableRow> rows;
  const bool has_commas = CsvReader(csv, ",").next().value_or(CsvRow()).cells.size() > 1;
  CsvReader reader = has_commas ? CsvReader(csv, ",") : CsvReader(csv);
  std::vector<std::string> header;
  for (const CsvRow first = reader.next().value_or(CsvRow()); const std::string& cell : first.cells) {
    std::string name = lower_case(trim(cell));
    if (!name.empty() && std::ranges::count(header, name) > 0)
      throw BadValue("two columns are named {}", in_quotes(name));
    header.push_back(std::move(name));
  }
  while (const std::optional<CsvRow> row = reader.next()) {
    if (row->may_be_comment) continue;
    if (row->cells.size() != header.size())
      throw BadValue("the row on line {} has {} cells, not {}", row->line, row->cells.size(), header.size());
    TableRow& named = rows.emplace_back();
    for (std::size_t i = 0; i < header.size(); ++i) named[header[i]] = trim(row->cells[i]);
  }
  return rows;
}

}  // namespace sim
