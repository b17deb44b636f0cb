#include "sim/api/saved_sweep.h"

#include "analysis/trace/trace_file.h"
#include "sim/api/saved_trace.h"
#include "sim/plan/result_json.h"

namespace sim::api {
namespace {

Node cell_json(const SweepCell& cell) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell.number)) return Node::integer(*whole);
  if (const auto* real = std::get_if<double>(&cell.number)) return Node::real(*real);
  return cell.text.empty() ? Node() : Node::text(cell.text);
}

}  // namespace

SweepTable open_sweep(const Input& input, std::string bytes) {
  if (!is_hdf5(bytes)) {
    const auto text = decode_source(input.is_standard_input() ? "-" : input.name(), std::move(bytes));
    return reading(input, [&] { return read_sweep_csv(text->text); });
  }
  return reading(input, [&] {
    if (!is_sweep_hdf5(bytes)) throw BadValue("is not a sweep");
    return read_sweep_hdf5(bytes);
  });
}

Node sweep_json(const SweepTable& table, std::optional<std::size_t> paths) {
  std::vector<bool> is_varied(table.columns.size());
  for (std::size_t column = 0; column < is_varied.size(); ++column)
    is_varied[column] = paths ? column < *paths : is_varied_column(table, column);
  Node points = Node::list();
  for (const std::vector<SweepCell>& row : table.rows) {
    Node& point = points.items.emplace_back(Node::map({{"values", Node::map()}}));
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string& name = table.columns[column];
      const bool is_yes_or_no = name == "fits" || name == "pareto";
      (is_varied[column] ? *point.find("values") : point)
          .set(name, is_yes_or_no ? Node::boolean(row[column].real() == 1) : cell_json(row[column]));
    }
  }
  return Node::map({{"version", Node::integer(kResultVersion)}, {"points", std::move(points)}});
}

}  // namespace sim::api
