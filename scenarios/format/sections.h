// The sections of a scenario. Each reader reports what is wrong through its field and carries on, or throws
// BadValue if the field as a whole is of the wrong kind.
#pragma once

#include "scenarios/format/keys.h"
#include "scenarios/scenario.h"

namespace sim {

const Keys<Scenario>& top_level_keys();
const Keys<Scenario>& search_keys();
/// Every key of the format.
std::vector<KeySection> all_key_sections();

Cluster read_cluster(const Field& field);
Node write_cluster(const Cluster& cluster);
std::vector<KeySection> cluster_sections();

ModelShape read_model(const Field& field);
Node write_model(const ModelShape& shape);
std::vector<KeySection> model_sections();

/// Sets the scenario's workload, iterations and seed.
void read_workload(const Field& field, Scenario& scenario);
void read_rpc_workload(const Field& field, Workload& workload);
Node write_workload(const Scenario& scenario);
/// The keys in which `workload` differs from `base`.
Node write_rpc_workload(const Workload& workload, const Workload& base);
std::vector<KeySection> workload_sections();

/// The scenario's models and workload must have been read.
void read_rpcs(const Field& field, Scenario& scenario);
Node write_rpcs(const Scenario& scenario);
std::vector<KeySection> rpc_sections();

ConstantValues read_calibration(const Field& field);
Node write_calibration(const ConstantValues& values);

/// These are the keys that `software` may have.
std::vector<std::string> software_names();
Software read_software(const Field& field, const Framework& framework);
/// The scenario's placement must have been read.
void warn_of_idle_software(const Field& field, const Scenario& scenario);
Node write_software(const Scenario& scenario);
std::vector<KeySection> software_sections();

}  // namespace sim
