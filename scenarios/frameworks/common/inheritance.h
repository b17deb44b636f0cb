// YAML configs that build on others through a `defaults` key. Values keep their ${...}, and the places in the
// files that gave them.
#pragma once

#include <functional>
#include <optional>

#include "scenarios/frameworks/common/named_files.h"
#include "sim/base/document/node.h"

namespace sim {

/// Merges as OmegaConf does: maps key by key, while any other value of `later` replaces the earlier one.
void merge_config(Node& earlier, Node later);

/// Reads a config whose `defaults` is a path or a list of paths, each relative to the file that names it. The
/// later file wins, and a section at the top level with `_override_: true` replaces the inherited one. Throws
/// InvalidInput.
Node read_with_parents(const std::shared_ptr<const Source>& source, NamedFiles& files);

/// An entry of Hydra's defaults list: `name`, `group: name`, or either with `@package`.
struct HydraDefault {
  std::string group;  ///< It is empty for an entry that is only a name.
  std::string name;
  Position position;
};

/// Gives what stands for a config that is no file beside the user's, such as one that the framework ships. It
/// gives nothing if it does not know the config.
using ShippedConfigs = std::function<std::optional<Node>(const HydraDefault& wanted)>;

/// Composes a config as Hydra does, with `_self_`, groups, packages, `optional` and `override`. The source's
/// folder is the root of the groups. `shipped` also hears of each `override` whose group no file here
/// chooses, and what it gives then is merged at the top level. Throws InvalidInput.
Node compose_hydra_config(const std::shared_ptr<const Source>& source, NamedFiles& files,
                          const ShippedConfigs& shipped = {});

}  // namespace sim
