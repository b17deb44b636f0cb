// The line that verl prints for each step.
#pragma once

#include <map>
#include <optional>

#include "sim/base/document/diagnostics.h"

namespace sim {

struct LoggedStep {
  int number = 0;
  std::map<std::string, double, std::less<>> figures;

  std::optional<double> figure(std::string_view key) const;
  /// In seconds, under its newer or its older name.
  std::optional<double> timer(std::string_view name) const;
};

struct VerlLog {
  std::vector<LoggedStep> steps;  ///< Ordinary ones, in order.
  int left_out = 0;  ///< The first after each start, and those that validate or save a checkpoint.
};

/// Throws InvalidInput if it has no ordinary step.
VerlLog read_verl_log(const std::shared_ptr<const Source>& source);

}  // namespace sim
