#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/prime_rl/behaviour.h"

namespace sim::prime_rl {
namespace {

std::string_view why_not(RpcType /*type*/, const Execution& /*execution*/) { return {}; }

}  // namespace

constexpr Framework kDescription{
    .name = "prime-rl",
    .title = "prime-rl",
    .releases = kReleases,
    .behave = behave,
    .habits = {.offload_levels = usual_offload_levels},
    .rules = {.why_not = why_not, .tie = tie_in_two_pools},
};

}  // namespace sim::prime_rl
