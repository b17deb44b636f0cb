// A plan as a framework's settings.
#pragma once

#include "scenarios/frameworks/roles.h"
#include "scenarios/reader.h"
#include "sim/base/text.h"

namespace sim {

struct Launch {
  std::string script;                 ///< For a POSIX shell.
  std::vector<std::string> warnings;  ///< How what it launches differs from the plan.
};

/// Throws BadValue, with the reason, if the framework cannot launch the plan.
Launch export_launch(const ScenarioFile& file, Framework framework);

/// Hydra overrides, as each framework's exporter collects them.
class Overrides {
 public:
  explicit Overrides(const ScenarioFile& file) : file_(file) {}

  template <class Value>
  void add(std::string_view prefix, std::string_view key, const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      add(prefix, key, value ? "True" : "False");
    } else {
      words.push_back(fmt::format("{}{}={}", prefix, key, value));
    }
  }
  /// The folder of its config.json, or its name on the Hub, quoted for Hydra.
  std::string path_of(const Rpc& rpc) const;

  std::vector<std::string> words;

 private:
  const ScenarioFile& file_;
};

// Each adds to `out`, returns the command that takes them, and throws BadValue with a reason.
std::string add_verl_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
std::string add_areal_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
std::string add_realhf_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);

}  // namespace sim
