#pragma once

#include <map>

#include "scenarios/software/release.h"
#include "sim/api/input.h"

namespace sim::api {

struct ImportJobOptions {
  std::string framework;  ///< If it is empty, the input tells.
  Input input;            ///< It is a launch script, a list of overrides, a config or a log.
  /// These are a script's own arguments. For any other input they are more of the framework's overrides.
  std::vector<std::string> arguments;
  /// These are variables of the script. A name with a dot or a hyphen is one of the framework's own keys.
  std::map<std::string, std::string> environment;
  std::optional<Release> release;      ///< Its defaults apply; without it, those of the newest do.
  std::vector<std::string> overrides;  ///< They apply to the scenario.
  OutputPath output;
};

struct ImportedJob {
  std::string yaml;                          ///< The scenario begins with the comments.
  std::vector<std::string> comments;         ///< They say what was assumed, and what is not modelled.
  std::vector<std::filesystem::path> files;  ///< The job needs these, beside its launch file.
};

/// Makes a scenario from a job of a framework. Nothing in the job is executed.
ImportedJob import_job(const ImportJobOptions& options, const Monitor& monitor = {});

}  // namespace sim::api
