// What is checked once the sections have been read: rules that span them, and keys that have no effect.
#pragma once

#include "scenarios/reader.h"
#include "sim/base/document/field.h"

namespace sim {

/// `entry` holds inherited keys too. Returns false if it has warned of an illegal layout.
bool check_execution(const Field& root, const Field& entry, const Scenario& scenario, const Rpc& rpc,
                     const Execution& execution, IllegalLayouts illegal);
/// `written` is the entry as it stands in the file.
void warn_of_idle_placement_keys(const Field& written, const Scenario& scenario, const Rpc& rpc,
                                 const Execution& execution);

/// That a search could estimate an RPC which has neither a placement nor candidates.
void check_unplaced_rpc(const Field& root, const Scenario& scenario, const Rpc& rpc);

/// The rules about copies and their syncs. Every RPC must be placed.
void check_copies(const Field& root, const Scenario& scenario);
/// Unused models, and staleness, workload, framework and calibration that change nothing.
void warn_of_idle_settings(const Field& root, const Scenario& scenario);

}  // namespace sim
