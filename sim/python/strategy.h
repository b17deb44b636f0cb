// What a search strategy that is written in Python sees.
#pragma once

#include <pybind11/pybind11.h>

#include "sim/search/runner.h"

namespace sim::python {

/// Adds the classes Search and Worker.
void bind_strategy(pybind11::module_& module);

/// Gives a strategy that calls `function` with a Search, from any thread.
search::AnyStrategy strategy_calling(std::string name, const pybind11::function& function);

}  // namespace sim::python
