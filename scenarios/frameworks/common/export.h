// A plan as a framework's settings.
#pragma once

#include "models/behaviour.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/roles.h"
#include "scenarios/reader.h"
#include "sim/base/text.h"

namespace sim {

struct Launch {
  std::string script;                 ///< For a POSIX shell.
  std::vector<std::string> warnings;  ///< How what it launches differs from the plan.
};

/// Throws BadValue, with the reason, if the framework has no exporter or cannot launch the plan.
Launch export_launch(const ScenarioFile& file, const Framework& framework);

/// The same, but the script is only the overrides that turn the user's own `launch_file` into the plan, one
/// on each line. Throws InvalidInput for a file that cannot be imported.
Launch export_overrides(const ScenarioFile& file, const Framework& framework,
                        const std::shared_ptr<const Source>& launch_file, ImportOptions options);

/// Gives what the software does with an infer or train RPC, as it is placed.
PassBehaviour pass_behaviour_of(const Scenario& scenario, const Rpc& rpc);
/// Says whether a generate RPC would have `async_scheduling` if its placement were silent on it.
bool schedules_ahead_by_default(const Scenario& scenario, const Rpc& rpc);

/// Gives the share of memory under which an engine that scores claims what the estimates count.
double share_of_a_scoring_engine(const Scenario& scenario, const Rpc& rpc, const Execution& execution);
/// Gives the constants of a placed RPC, some of which stand for settings.
Constants constants_under(const Scenario& scenario, const Rpc& rpc);

/// The most groups that a stream's gate and `concurrency` let run at once.
std::int64_t most_groups_in_flight(const Rpc& generate);

/// Says whether the scenario leaves out a vision tower that the checkpoint has.
bool leaves_out_a_tower(const ModelShape& shape);

/// Gives the release that an exported script says it is for, where `title` is the framework's.
std::optional<Release> release_of_export(const Source& script, std::string_view title);

/// This variable turns on `expandable_segments`.
inline constexpr std::string_view kExpandableSegments = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";

/// Overrides or flags, as each framework's exporter collects them.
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
  /// A flag and its value are one word here, and two in a script.
  template <class Value>
  void add_flag(std::string_view name, const Value& value) {
    words.push_back(fmt::format("--{} {}", name, value));
  }
  void add_switch(std::string_view name) { words.push_back(fmt::format("--{}", name)); }
  /// The folder of its config.json, or its name on the Hub.
  std::string plain_path_of(const Rpc& rpc) const;
  /// The same, quoted for Hydra.
  std::string path_of(const Rpc& rpc) const;
  /// Gives the launch as a user would run it, for an importer to read back.
  std::shared_ptr<const Source> script() const;

  std::string command;  ///< It is set once the exporter has returned it.
  std::vector<std::string> words;
  std::vector<std::string> environment;  ///< Each is NAME=VALUE, which the script exports.
  std::vector<std::string> warnings;  ///< These name differences from the plan that an import would not show.
  std::vector<std::string> remarks;   ///< These tell the user what else a whole script needs.
  bool trains_mtp = false;            ///< Whether the words turn on the training of multi-token prediction.
  bool freezes_vision = false;        ///< Whether the launch leaves a vision tower untrained.

 private:
  const ScenarioFile& file_;
};

}  // namespace sim
