// AReaL's allocation strings, such as "sglang:d4t2+megatron:(attn:d2p2t2|ffn:d1p2e4)".
#pragma once

#include "models/execution.h"

namespace sim::areal {

struct Engine {
  std::string name;     ///< In brackets after the backend, if there is one.
  Execution execution;  ///< Its backend, its grid, and the mesh that its place in the string gives it.
};

/// Groups joined by + get separate devices, in order, and engines joined by | share theirs. The older forms
/// with a dot or with no backend for the trainer are read too, and archon is read as fsdp. Throws BadValue.
std::vector<Engine> parse_allocation(std::string_view text);
/// One engine's string.
std::string allocation_text(const Execution& execution);

}  // namespace sim::areal
