// What helps to write a scenario: a starter, and a schema for the editor.
#pragma once

#include "sim/api/input.h"

namespace sim::api {

struct InitOptions {
  std::string algorithm;
  OutputPath output;  ///< It must not exist yet.
};

/// Returns a commented scenario that runs as it is.
std::string init(const InitOptions& options);

struct SchemaOptions {
  OutputPath output;
};

/// Returns a JSON Schema of scenarios.
Node schema(const SchemaOptions& options = {});

}  // namespace sim::api
