#pragma once

#include <array>
#include <string>
#include <string_view>

namespace sim {

/// A release of some software, such as {0, 6, 1}. A later one compares greater.
using Release = std::array<int, 3>;

/// Reads "0.6", "0.6.1" or "v0.6.1". Throws BadValue.
Release parse_release(std::string_view text);
/// Gives "0.6" or "0.6.1".
std::string release_text(const Release& release);

struct Month {
  int year = 0;
  int month = 0;

  auto operator<=>(const Month&) const = default;
};

/// Reads "2026-03". Throws BadValue.
Month parse_month(std::string_view text);
std::string month_text(Month month);

/// A release of each backend that has releases of its own. One that is all zeros is absent.
struct BackendReleases {
  Release vllm{};
  Release sglang{};
  Release trtllm{};
  Release megatron{};

  bool operator==(const BackendReleases&) const = default;
};

struct KnownRelease {
  Release release{};
  Month date;
  BackendReleases ships_with;  ///< These are a framework's pins, or those of its recommended image.
  std::string_view costs;      ///< This says what needs more memory from this release on, if anything does.
};

}  // namespace sim
