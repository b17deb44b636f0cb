#include "models/kernels/power_limit.h"

#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"

namespace sim {
namespace {

constexpr std::string_view kPowerLimitTable =
#include "models/data/power_limits.csv.inc"
    ;

double sustained_share(const Device& device) {
  static const std::vector<TableRow> rows = read_table(kPowerLimitTable);
  for (const TableRow& row : rows) {
    if (row.at("family") == device.family) return parse_number(row.at("sustained_share"));
  }
  throw std::logic_error("no power limit for the family " + device.family);
}

}  // namespace

Constants in_a_burst(Constants constants, const Device& device) {
  const double share = sustained_share(device);
  constants.matmul_efficiency /= share;
  constants.fp8_efficiency /= share;
  constants.attention_efficiency /= share;
  return constants;
}

}  // namespace sim
