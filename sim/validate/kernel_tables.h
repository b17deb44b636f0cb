// Sets the kernels' formulas against a table of timings. scenarios/measured/kernels/README.md has the
// columns.
#pragma once

#include "sim/validate/accuracy.h"

namespace sim {

/// The columns of `csv` say which kernel it times. `constants` replace the built-in ones. Throws BadValue,
/// whose message calls the table `name`.
std::vector<Comparison> compare_kernel_table(std::string_view csv, std::string_view name,
                                             const ConstantValues& constants);

}  // namespace sim
