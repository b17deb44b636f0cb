// Which keys verl's configs have at each release. keys.csv lists them.
#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

/// One of verl's own configs at one release.
struct KnownConfig {
  std::string_view name;  ///< It is fsdp, megatron, veomni or sft.
  Release release;

  /// Says whether it, or one of verl's recipes on top of it, has that key or section.
  bool has(std::string_view key) const;
  /// Weighs the given keys that Hydra would refuse here, though at some other release it would not.
  int weigh_misfits(const Input& input) const;
  /// Gives the share of the keys that came with this release that `settings` has.
  double share_of_new_keys_in(const Settings& settings) const;
};

std::string_view config_of(Input& input);

/// Throws InvalidInput if the keys are those of another program, whose settings would all be lost.
void refuse_foreign_keys(const Input& input);
/// Lists each key that Hydra would refuse, and each added one that was not read and looks misspelt. They then
/// count as read.
void list_unknown_keys(Input& input, const KnownConfig& config, Draft& draft);

}  // namespace sim::verl
