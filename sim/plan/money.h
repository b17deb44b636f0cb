// What a step and a whole run cost. Every device of the cluster is paid for, idle or not.
#pragma once

#include "scenarios/scenario.h"

namespace sim {

/// Each figure is absent unless the scenario has the prices, or the count of steps, that it needs.
struct Spending {
  std::optional<double> cost_per_step;
  std::optional<double> total_seconds;
  std::optional<double> total_cost;

  bool operator==(const Spending&) const = default;
};

/// These are the names of its members in JSON and in a sweep's table.
inline constexpr auto kSpendingFields =
    std::to_array<std::pair<std::string_view, std::optional<double> Spending::*>>(
        {{"cost_per_step", &Spending::cost_per_step},
         {"total_time_s", &Spending::total_seconds},
         {"total_cost", &Spending::total_cost}});

/// Gives what the whole cluster costs for an hour, if it has prices.
std::optional<double> hourly_price(const Cluster& cluster);

Spending spending_of(const Scenario& scenario, Seconds step);

/// Writes three figures, or whole units: "0.0412", "17.5", "12,480".
std::string money_text(double amount);
/// Writes the time of a whole run alike, in hours.
std::string hours_text(double seconds);

}  // namespace sim
