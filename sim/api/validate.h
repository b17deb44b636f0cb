#pragma once

#include "sim/api/input.h"
#include "sim/validate/accuracy.h"

namespace sim::api {

struct ValidateOptions {
  std::vector<Input> cases;            ///< Each is a list of measured runs, or a .csv of kernel times.
  std::vector<std::string> overrides;  ///< They apply to every case.
  std::optional<Input> constants;      ///< This CSV of owner, name and value replaces built-in constants.
};

struct ValidateResult {
  Accuracy accuracy;

  Node json() const;
};

/// Sets predictions against measured runs.
ValidateResult validate(const ValidateOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
