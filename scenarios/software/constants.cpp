#include "scenarios/software/constants.h"

#include "scenarios/software/behaviour.h"
#include "scenarios/software/engines.h"

namespace sim {
namespace {

bool runs_eager_layers(const Scenario& scenario, const Device& device) {
  const Execution execution{.backend = Backend::fsdp};
  const Behaviour behaviour = behaviour_of(*scenario.framework, {scenario.software, ModelShape(), execution});
  return !behaviour.pass.compiles_layers &&
         resolve_constants(device, Backend::fsdp, scenario.framework->name, scenario.calibration)
             .unfused_layers;
}

std::optional<Edition> edition_of(const Scenario& scenario, const Device& device, Backend backend) {
  const BackendReleases& releases = scenario.software.backends;
  if (backend == Backend::vllm && releases.vllm < kVllmV1) return Edition::vllm_v0;
  if (backend == Backend::trtllm && releases.trtllm < kTrtllmOnPyTorch) return Edition::trtllm_v0;
  if (backend == Backend::fsdp && runs_eager_layers(scenario, device)) return Edition::fsdp_eager;
  return std::nullopt;
}

}  // namespace

std::vector<std::string> owners_in_use(const Scenario& scenario, const Device& device, Backend backend) {
  return owners_in_use(device, backend, scenario.framework->name, edition_of(scenario, device, backend));
}

Constants constants_of(const Scenario& scenario, const Device& device, Backend backend,
                       const ConstantValues& calibration) {
  return resolve_constants(device, backend, scenario.framework->name, calibration,
                           edition_of(scenario, device, backend));
}

}  // namespace sim
