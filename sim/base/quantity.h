// Distinct types for times, sizes and rates, so that one cannot be added to another.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <compare>
#include <cstdint>

namespace sim {

/// Replayed time: whole nanoseconds, so that the order of events is exact.
using Duration = std::chrono::duration<std::int64_t, std::nano>;
/// Estimated time, before it is rounded for the replay.
using Seconds = std::chrono::duration<double>;

/// Rounds to nanoseconds, saturating far enough below overflow that a few may still be added.
inline Duration to_duration(Seconds time) {
  constexpr double kLongest = 1e18;
  return Duration(std::llround(std::min(kLongest, time.count() * 1e9)));
}

class Bytes {
 public:
  /// 256 TiB. No single size is larger, so the sum of every size in a scenario fits 64 bits.
  static constexpr std::int64_t kLargest = std::int64_t{1} << 48;

  constexpr Bytes() = default;
  constexpr explicit Bytes(std::int64_t count) : count_(count) {}
  /// Rounds an estimate, saturating at kLargest.
  static Bytes nearest(double count) {
    return Bytes(std::llround(std::min(static_cast<double>(kLargest), count)));
  }

  constexpr std::int64_t count() const { return count_; }
  constexpr double real() const { return static_cast<double>(count_); }

  constexpr Bytes& operator+=(Bytes other) { return *this = Bytes(count_ + other.count_); }
  constexpr Bytes& operator-=(Bytes other) { return *this = Bytes(count_ - other.count_); }
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return a += b; }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return a -= b; }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;

 private:
  std::int64_t count_ = 0;
};

/// An amount of `Unit` a second.
template <class Unit>
struct Rate {
  double per_second = 0;

  constexpr Seconds time_for(double amount) const { return Seconds(amount / per_second); }
  friend constexpr Rate operator*(Rate rate, double factor) { return {rate.per_second * factor}; }
  friend constexpr auto operator<=>(Rate, Rate) = default;
};

using Bandwidth = Rate<Bytes>;
using FlopRate = Rate<struct Flop>;

inline Seconds operator/(Bytes size, Bandwidth bandwidth) { return bandwidth.time_for(size.real()); }

constexpr std::int64_t divide_rounding_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

}  // namespace sim
