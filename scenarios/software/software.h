// The releases that a job runs.
#pragma once

#include <optional>
#include <span>

#include "models/execution.h"
#include "scenarios/software/release.h"

namespace sim {

/// Every release is filled in, whether the scenario gave it or not.
struct Software {
  std::optional<Month> date;
  Release framework{};
  BackendReleases backends;

  bool operator==(const Software&) const = default;
};

/// A backend whose behaviour depends on its release. FSDP's follows from the framework's.
struct VersionedBackend {
  Backend backend = Backend::vllm;
  Release BackendReleases::*release = nullptr;
  std::span<const KnownRelease> known;  ///< The oldest comes first.
};

std::span<const VersionedBackend> versioned_backends();

/// Gives the newest of `known` at `date`, or the oldest if there was none yet. Without a date it is the
/// newest.
Release newest_at(std::span<const KnownRelease> known, std::optional<Month> date);
/// Gives `release` if it is in the range of `known`, which covers the patches of the newest, or else the
/// nearest.
Release nearest_known(std::span<const KnownRelease> known, const Release& release);

/// Fills in the releases of a job that names none but perhaps its framework's, which are `known`. A backend's
/// is the one that the framework ships with, or else the newest at `date`.
Software usual_software(std::span<const KnownRelease> known, std::optional<Month> date = {},
                        std::optional<Release> framework = {});

}  // namespace sim
