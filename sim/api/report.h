#pragma once

#include "sim/api/input.h"

namespace sim::api {

struct ReportOptions {
  Input input;  ///< It is a trace, or the file of a sweep.
  OutputPath output;
};

/// Returns one HTML page that needs no other file.
std::string report(const ReportOptions& options);

}  // namespace sim::api
