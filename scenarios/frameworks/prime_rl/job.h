// A job of prime-rl while it is imported, and the parts of the import.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/prime_rl/config.h"

namespace sim::prime_rl {

/// The engines have the first devices, and the trainer those after them.
struct Deployment {
  bool spans_nodes = false;
  int devices_per_node = 0;
  int engine_devices = 0;
  int trainer_devices = 0;
  int replica_devices = 0;  ///< So many of the engines' devices may share a model's experts.
  bool prefills_apart = false;
};

struct ImportedParts {
  Settings& settings;
  Draft& draft;
  Release release;  ///< Its defaults apply.
  Deployment deployment;
  ModelShape actor;
  int packed_tokens = 0;  ///< Micro-batches are packed to this, and a longer sample is cut.
  int context = 0;        ///< The engines' limit on a sequence, or 0 if it is unknown.
  int longest = 0;        ///< Of the workload's sequences.

  void refuse_if(bool is_broken, std::string_view why) const {
    if (is_broken) draft.expect_refusal(std::string(why));
  }
};

/// Writes the workload, and sets `longest`. Gives the stream that runs it.
Stream import_workload(ImportedParts& job);
Node import_engines(const ImportedParts& job);
Node import_trainer(const ImportedParts& job);
/// Lists the keys that nothing has read, unless they have no bearing on time or memory.
void list_unread_keys(const ImportedParts& job);

}  // namespace sim::prime_rl
