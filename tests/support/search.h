// Searches for tests and benchmarks.
#pragma once

#include "sim/search/answer.h"
#include "tests/support/scenarios.h"

namespace sim::test {

/// PPO as ReaLHF runs it: six RPCs over five iterations, with round-trip sync. Each RPC has a candidate with
/// given costs, from a crude scaling law, on every aligned mesh for each tp up to 8.
Scenario six_rpc_ppo(int nodes);

/// A search of scenarios/examples/search/`name`.yaml.
ScenarioFile search_example(const std::string& name, const std::vector<std::string>& overrides = {});

search::Answer search_with(const std::string& strategy, const Scenario& scenario,
                           const search::SearchSettings& settings = {});

/// Plans in which every mesh of an RPC is as likely as any other, for a space without ties.
std::vector<search::Picks> random_plans(const search::Space& space, int count, std::uint64_t seed);

}  // namespace sim::test
