#include "sim/plan/money.h"

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {

std::optional<double> hourly_price(const Cluster& cluster) {
  double price = 0;
  for (const Pool& pool : cluster.pools) {
    if (!pool.price) return std::nullopt;
    price += pool.devices() * *pool.price;
  }
  return price;
}

Spending spending_of(const Scenario& scenario, Seconds step) {
  Spending spending;
  if (const std::optional<double> price = hourly_price(scenario.cluster))
    spending.cost_per_step = *price * (step / std::chrono::hours(1));
  if (!scenario.total_steps) return spending;
  spending.total_seconds = *scenario.total_steps * step.count();
  if (spending.cost_per_step) spending.total_cost = *scenario.total_steps * *spending.cost_per_step;
  return spending;
}

std::string money_text(double amount) {
  return amount >= 999.5 && amount < 1e18 ? with_separators(std::llround(amount))
                                          : fmt::format("{:.3g}", amount);
}

std::string hours_text(double seconds) { return money_text(seconds / 3600) + " h"; }

}  // namespace sim
