#include "scenarios/software/software.h"

#include <algorithm>

namespace sim {
namespace {

// Dates are those of the tags. Where a tag could not be read, it is the month in which a framework first
// pinned the release. Patches are listed where behaviour changed in them.
constexpr auto kVllmReleases = std::to_array<KnownRelease>({
    {{0, 4, 0}, {2024, 3}},   {{0, 5, 0}, {2024, 6}},   {{0, 6, 0}, {2024, 9}},   {{0, 6, 3}, {2024, 10}},
    {{0, 6, 4}, {2024, 11}},  {{0, 6, 5}, {2024, 12}},  {{0, 7, 0}, {2025, 1}},   {{0, 8, 0}, {2025, 3}},
    {{0, 8, 5}, {2025, 4}},   {{0, 9, 0}, {2025, 5}},   {{0, 9, 1}, {2025, 6}},   {{0, 10, 0}, {2025, 7}},
    {{0, 11, 0}, {2025, 10}}, {{0, 12, 0}, {2025, 12}}, {{0, 13, 0}, {2025, 12}}, {{0, 15, 0}, {2026, 1}},
    {{0, 16, 0}, {2026, 2}},  {{0, 18, 0}, {2026, 3}},  {{0, 20, 0}, {2026, 4}},  {{0, 21, 0}, {2026, 5}},
    {{0, 24, 0}, {2026, 6}},  {{0, 26, 0}, {2026, 7}},  {{0, 27, 0}, {2026, 8}},  {{0, 30, 0}, {2026, 9}},
    {{0, 31, 0}, {2026, 10}},
});

constexpr auto kSglangReleases = std::to_array<KnownRelease>({
    {{0, 3, 0}, {2024, 9}},
    {{0, 4, 0}, {2024, 12}},
    {{0, 4, 6}, {2025, 4}},
    {{0, 5, 0}, {2025, 8}},
    {{0, 5, 5}, {2025, 11}},
    {{0, 5, 9}, {2026, 2}},
    {{0, 5, 12}, {2026, 5}},
    {{0, 5, 15}, {2026, 7}},
});

constexpr auto kTrtllmReleases = std::to_array<KnownRelease>({
    {{0, 9, 0}, {2024, 4}},
    {{0, 12, 0}, {2024, 8}},
    {{0, 16, 0}, {2024, 12}},
    {{0, 18, 0}, {2025, 4}},
    {{0, 20, 0}, {2025, 6}},
    {{1, 0, 0}, {2025, 9}},
    {{1, 1, 0}, {2025, 12}},
    {{1, 3, 0}, {2026, 3}},
});

constexpr auto kMegatronReleases = std::to_array<KnownRelease>({
    {{0, 5, 0}, {2024, 2}},
    {{0, 6, 0}, {2024, 4}},
    {{0, 7, 0}, {2024, 5}},
    {{0, 8, 0}, {2024, 8}},
    {{0, 9, 0}, {2024, 10}},
    {{0, 10, 0}, {2025, 2}},
    {{0, 11, 0}, {2025, 3}},
    {{0, 12, 0}, {2025, 5}},
    {{0, 13, 0}, {2025, 7}},
    {{0, 14, 0}, {2025, 10}},
    {{0, 15, 0}, {2025, 12}},
    {{0, 16, 0}, {2026, 2}},
    {{0, 17, 0}, {2026, 4}},
    {{0, 18, 0}, {2026, 6}},
    {{0, 19, 0}, {2026, 8}},
});

constexpr Release kNotPinned{};

/// Gives the last of `known` that `is_out`, or else the first.
template <class IsOut>
const KnownRelease& last_that(std::span<const KnownRelease> known, IsOut is_out) {
  return *(std::partition_point(known.begin() + 1, known.end(), is_out) - 1);
}

}  // namespace

std::span<const VersionedBackend> versioned_backends() {
  static constexpr auto kAll = std::to_array<VersionedBackend>({
      {Backend::vllm, &BackendReleases::vllm, kVllmReleases},
      {Backend::sglang, &BackendReleases::sglang, kSglangReleases},
      {Backend::trtllm, &BackendReleases::trtllm, kTrtllmReleases},
      {Backend::megatron, &BackendReleases::megatron, kMegatronReleases},
  });
  return kAll;
}

Release newest_at(std::span<const KnownRelease> known, std::optional<Month> date) {
  return last_that(known, [&](const KnownRelease& one) { return !date || one.date <= *date; }).release;
}

Release nearest_known(std::span<const KnownRelease> known, const Release& release) {
  const Release& newest = known.back().release;
  if (release >= Release{newest[0], newest[1] + 1, 0}) return newest;
  return std::max(release, known.front().release);
}

Software usual_software(std::span<const KnownRelease> known, std::optional<Month> date,
                        std::optional<Release> framework) {
  Software software{.date = date};
  if (!known.empty()) {
    software.framework = framework.value_or(newest_at(known, date));
    software.backends = last_that(known, [&](const KnownRelease& one) {
                          return one.release <= software.framework;
                        }).ships_with;
  }
  for (const VersionedBackend& backend : versioned_backends()) {
    Release& release = software.backends.*backend.release;
    release = release == kNotPinned ? newest_at(backend.known, date) : nearest_known(backend.known, release);
  }
  return software;
}

}  // namespace sim
