// Which device a job's log ran on.
#pragma once

#include "scenarios/frameworks/common/draft.h"
#include "topology/device.h"

namespace sim {

/// What a framework's MFU tells of the device.
struct ImpliedPeak {
  std::optional<FlopRate> rate;
  std::span<const std::string_view>
      presets;  ///< The framework knows the rate of these. The usual come first.
};

/// Sets the device that the log names. Failing that, it assumes the one whose memory and peak rate the log
/// shows, if there is any.
void add_logged_device(std::string_view log, Draft& draft, const ImpliedPeak& peak = {});

}  // namespace sim
