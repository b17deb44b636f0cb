// What a framework is, and the list of them. All that is particular to one stands in its own folder, and the
// rest of the program asks its description.
#pragma once

#include <memory>
#include <span>

#include <boost/container/static_vector.hpp>

#include "models/behaviour.h"
#include "scenarios/frameworks/shared_settings.h"
#include "scenarios/software/software.h"

/// The frameworks, in the order in which messages name them. Each entry is a folder here, whose
/// description.cpp defines `kDescription` in a namespace of the same name.
#define SIM_FRAMEWORKS(ENTRY) \
  ENTRY(none)                 \
  ENTRY(verl)                 \
  ENTRY(nemo_rl)              \
  ENTRY(areal)                \
  ENTRY(realhf)               \
  ENTRY(slime)                \
  ENTRY(skyrl)                \
  ENTRY(openrlhf)             \
  ENTRY(prime_rl)

namespace sim {

class Overrides;
struct Imported;
struct ImportOptions;
struct Roles;
struct Rpc;
struct RunLog;
struct Scenario;
struct Source;
struct Stream;
struct Workload;

/// The ways to offload a copy of a model that a search tries, from the least to the most.
using OffloadLevels = boost::container::static_vector<Offload, 3>;

/// How a framework runs an RPC where the scenario leaves the choice to a search. What its habits cost in time
/// and memory is in models/data/constant_values.csv, under its name.
struct Habits {
  Backend generator = Backend::vllm;
  Backend trainer = Backend::megatron;  ///< It also runs the infer RPCs.
  SyncMode on_policy_sync = SyncMode::push;
  /// `is_trained` says whether any RPC trains this RPC's model. `release` is the framework's.
  OffloadLevels (*offload_levels)(const Release& release, RpcType type, Backend backend,
                                  bool is_trained) = nullptr;
  /// In a stream, a sample that has ended counts against `concurrency` until its whole group has.
  bool holds_room_for_groups = false;
  /// A stream that gives no `concurrency` has only `ahead` batches in flight, or at least one.
  bool limits_flight_to_ahead = false;
};

/// One RPC of a job, as a framework sees it when it says how it behaves. It refers to its parts.
struct RunningRpc {
  const Software& software;
  const ModelShape& shape;
  const Execution& execution;
  RpcType type = RpcType::train;
  bool is_trained = true;  ///< Whether any RPC trains its model.
  Bytes device_memory;

  /// Says whether the framework is of `release` or later.
  bool from(const Release& release) const { return software.framework >= release; }
  bool is_on(Backend backend) const { return execution.backend == backend; }
  bool trains() const { return type == RpcType::train; }
  /// Gives the copy that an engine keeps if it sleeps without dropping its weights, as vLLM does at level 1.
  HostCopies parked_engine() const {
    return is_on(Backend::vllm) ? HostCopies{.pinned = 1} : HostCopies{.exact = 1};
  }
  /// For a framework that gives vLLM's ranks to Ray's executor, says whether that stops it from scheduling
  /// ahead. See vllm/config/vllm.py, and pull 41421, which ended it.
  bool waits_for_ray() const {
    return is_on(Backend::vllm) && execution.tp * execution.pp > 1 && software.backends.vllm < Release{0, 21};
  }
};

/// One RPC, as a framework's launch rules see it. It refers to its parts.
struct RpcToLaunch {
  const Software& software;
  const Execution& execution;
  RpcType type = RpcType::train;
  const Scenario& scenario;
  const Rpc& rpc;  ///< Its own placement, if it has one, is not the one in question.

  /// Says whether the framework is older than `release`.
  bool before(const Release& release) const { return software.framework < release; }
  bool trains() const { return type == RpcType::train; }
  bool generates() const { return type == RpcType::generate; }
};

/// A stream, as a framework's launch rules see it. It refers to its parts.
struct StreamToLaunch {
  const Software& software;
  const Stream& stream;
  const Workload& workload;
  bool is_colocated = false;  ///< Whether it shares its devices with a later RPC.
  bool has_critic = false;

  bool before(const Release& release) const { return software.framework < release; }
};

/// What a framework demands of two RPCs together. All but `none` forbid meshes that overlap in part.
enum class Tie : std::uint8_t {
  none,
  same_or_separate_meshes,
  separate_meshes,
  same_mesh,
  same_copy,
  // These are for a framework that colocates generation only with every model at once.
  same_mesh_if_colocated,
  same_mesh_just_if_colocated,
};
/// Gives what a tie comes to, once it is known whether generation shares devices with its model's trainer.
constexpr Tie tie_when(Tie tie, bool is_colocated) {
  if (tie < Tie::same_mesh_if_colocated) return tie;
  if (is_colocated) return Tie::same_mesh;
  return tie == Tie::same_mesh_if_colocated ? Tie::same_or_separate_meshes : Tie::separate_meshes;
}
constexpr bool demands_one_mesh(Tie tie) { return tie == Tie::same_mesh || tie == Tie::same_copy; }

/// The `max_sequences` and `max_batched_tokens` of an engine.
struct EngineLimits {
  int sequences = 0;
  int batched_tokens = 0;
};

/// What a framework's settings can express. A search asks in its inner loops, so no rule allocates.
struct LaunchRules {
  /// Says why it cannot launch this RPC, whatever the others are. It is empty if it can.
  std::string_view (*why_not)(const RpcToLaunch& rpc) = nullptr;
  /// Says why it would start this RPC with other settings than the execution's. A search and `sim fit` never
  /// offer such an execution, but an export only warns of it. The execution has no given cost.
  std::string_view (*why_changed)(const RpcToLaunch& rpc) = [](const RpcToLaunch&) {
    return std::string_view();
  };
  /// Gives the size of a `logits_chunk` on that backend, if no setting can change it.
  std::optional<int> (*only_logits_chunk)(Backend backend) = [](Backend) { return std::optional<int>(); };
  /// Gives the limits of its engines in that release, if no setting can change them.
  std::optional<EngineLimits> (*only_engine_limits)(const Release& release) = [](const Release&) {
    return std::optional<EngineLimits>();
  };
  /// From this release a reward model runs on an inference engine, and not on a trainer's backend.
  std::optional<Release> serves_reward_models_from;
  /// Neither RPC is a host RPC. `tie_between` narrows this for a stream, by `why_not_stream`.
  Tie (*tie)(const Scenario& scenario, const Rpc& a, const Rpc& b) = nullptr;
  /// Says why it cannot launch this stream, whatever the layouts are. It is empty if it can.
  std::string_view (*why_not_stream)(const StreamToLaunch& job) = [](const StreamToLaunch&) {
    return std::string_view("it has no stream");
  };
  /// Gives the settings that it has only once for these two RPCs, neither of which is a host RPC.
  SharedSettings (*shared_settings)(const Scenario& scenario, const Rpc& a, const Rpc& b) =
      [](const Scenario&, const Rpc&, const Rpc&) { return SharedSettings(); };
  /// Gives the offload of the RPC's copy, if no setting can change it. It may depend on the execution's
  /// backend alone. `is_colocated` says whether the job's first generate RPC shares devices with its model's
  /// trainer.
  std::optional<Offload> (*forced_offload)(const RpcToLaunch& rpc, bool is_colocated) =
      [](const RpcToLaunch&, bool) { return std::optional<Offload>(); };
  /// Says why no placement would let it launch the job. It is empty if one might.
  std::string_view (*why_not_job)(const Scenario& scenario) = [](const Scenario&) {
    return std::string_view();
  };
};

/// The flag of `sim import` that says which release's defaults apply.
struct ReleaseFlag {
  std::string_view name;
  /// Throws BadValue unless the importer knows that release.
  Release (*parse)(std::string_view text) = nullptr;
};

/// How much a file looks like one of a framework's.
enum class Likeness : std::uint8_t { none, some, strong };

/// An importer runs nothing. It reads only the files that the job sources or inherits from, and a model's
/// config.json.
struct Importer {
  /// Throws InvalidInput.
  Imported (*import_job)(const std::shared_ptr<const Source>& source, const ImportOptions& options) = nullptr;
  /// The source may be any text, and a file that it cannot read is no error here.
  Likeness (*recognise)(const std::shared_ptr<const Source>& source) = nullptr;
  std::optional<ReleaseFlag> release_flag;
};

struct Exporter {
  /// Adds the plan's settings to `out`, and returns the command that takes them. The plan has passed the
  /// launch rules. Throws BadValue, with the reason, if the job cannot be expressed.
  std::string (*add_overrides)(const Scenario& scenario, const Roles& roles, Overrides& out) = nullptr;
  /// Throws BadValue for a job that it cannot express under any placement. It may be null.
  void (*check_job)(const Scenario& scenario, const Roles& roles) = nullptr;
  /// Imports those settings again, so that an export can warn of what they do not carry. It may be null.
  Imported (*read_back)(const Overrides& written, const ImportOptions& options) = nullptr;
  /// Gives overrides that, after the user's own launch file, leave none of its settings in the way of the
  /// plan's. Those that are least wanted come first. Throws BadValue if none can. It is null if `read_back`
  /// is.
  std::vector<std::string> (*overrides_after)(const std::shared_ptr<const Source>& launch_file,
                                              const ImportOptions& options, const Scenario& scenario,
                                              Overrides& out) = nullptr;
};

struct LogReader {
  /// Finds no step at all in the log of another framework.
  RunLog (*read)(const Source& source) = nullptr;
  /// What to tell a user in whose log it finds no step.
  std::string_view hint;
};

struct Framework {
  std::string_view name;                   ///< As scenarios and commands spell it.
  std::string_view title;                  ///< As its authors spell it.
  std::span<const KnownRelease> releases;  ///< The oldest comes first. There may be none.
  /// Changes the backend's own behaviour to what the framework makes of it.
  void (*behave)(const RunningRpc& rpc, Behaviour& behaviour) = [](const RunningRpc&, Behaviour&) {};
  Habits habits;
  LaunchRules rules;
  std::optional<Importer> importer;
  std::optional<Exporter> exporter;
  std::optional<LogReader> log_reader;

  /// Whether this stands for no framework, so that each RPC runs directly on its backend.
  bool is_bare() const;
};

#define SIM_DECLARE_FRAMEWORK(folder)  \
  namespace folder {                   \
  extern const Framework kDescription; \
  }
SIM_FRAMEWORKS(SIM_DECLARE_FRAMEWORK)
#undef SIM_DECLARE_FRAMEWORK

inline constexpr const Framework* kBareBackends = &none::kDescription;
/// `sim init` writes this one into the scenario of an RL job.
inline constexpr const Framework* kStarterFramework = &verl::kDescription;

std::span<const Framework* const> frameworks();

/// The names of all frameworks.
std::vector<std::string> framework_names();

/// The names of those that have a part, such as `&Framework::importer`.
template <class Part>
std::vector<std::string> frameworks_with(std::optional<Part> Framework::*part) {
  std::vector<std::string> names;
  for (const Framework* framework : frameworks()) {
    if (framework->*part) names.emplace_back(framework->name);
  }
  return names;
}

/// The framework spelt `name`, in any letter case. Throws BadValue, which suggests among `choices`.
const Framework& find_framework(std::string_view name,
                                const std::vector<std::string>& choices = framework_names());

// These return the framework's part. Where it has none, they throw BadValue, which names those that have one.
const Importer& importer_of(const Framework& framework);
const Exporter& exporter_of(const Framework& framework);

}  // namespace sim
