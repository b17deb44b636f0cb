// The RPCs that `algorithm:` writes.
#pragma once

#include "sim/base/document/field.h"

namespace sim {

struct AlgorithmRpc {
  std::string_view name;
  std::string_view type;
  std::string_view role;
  bool optional = false;       ///< It runs only if the scenario has that role.
  int samples_per_prompt = 0;  ///< If positive, its own.
};

struct Algorithm {
  std::string_view name;
  std::vector<std::vector<AlgorithmRpc>> stages;  ///< Each runs after all of the one before.
  int samples_per_prompt = 1;
};

const std::vector<Algorithm>& algorithms();
/// In any letter case. Throws BadValue.
const Algorithm& find_algorithm(const std::string& name);

/// The `rpcs` map for `algorithm`, with the scenario's own entries laid over it, and the algorithm itself.
/// Throws BadValue.
std::pair<Node, const Algorithm*> expand_algorithm(const Field& algorithm, const Node& scenario);

}  // namespace sim
