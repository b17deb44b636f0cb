// The parts of NeMo RL's description that have files of their own. framework.h says what each must do.
#pragma once

#include "scenarios/frameworks/framework.h"

namespace sim::nemo_rl {

/// This is loss_fn.reference_policy_kl_penalty in examples/configs/grpo_math_1B.yaml.
inline constexpr double kUsualKlPenalty = 0.01;

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options);
Likeness recognise(const std::shared_ptr<const Source>& source);

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out);
Imported read_back(const Overrides& written, const ImportOptions& options);
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out);

/// Says whether only a sampler of the single controller gives this stream.
bool needs_a_sampler(const Stream& stream);

RunLog read_steps(const Source& source);

}  // namespace sim::nemo_rl
