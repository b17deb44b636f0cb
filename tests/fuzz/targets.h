// The readers as fuzz targets. Each may refuse its input; anything else that goes wrong is a finding.
#pragma once

#include <span>
#include <string>

namespace sim::fuzz {

struct Target {
  std::string_view name;
  void (*read)(const std::string& bytes);
};

std::span<const Target> targets();
/// False if the input was refused. It throws if a reader fails in another way, or breaks a round trip.
bool accepts(const Target& target, const std::string& bytes);

}  // namespace sim::fuzz
