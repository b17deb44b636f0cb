#pragma once

#include <algorithm>

namespace sim {

/// What the cost of a micro-batch depends on, summed over its sequences.
struct Load {
  double tokens = 0;
  double squares = 0;       ///< Of the lengths. Causal attention visits half as many pairs of tokens.
  double window_pairs = 0;  ///< The pairs that a sliding window leaves.

  /// A `window` of 0 is no window.
  static Load of_sequence(double length, int window) {
    const double beyond = window > 0 ? std::max(0.0, length - window) : 0;
    return {length, length * length, (length * length - beyond * beyond) / 2};
  }
  double pairs(bool windowed) const { return windowed ? window_pairs : squares / 2; }

  Load& operator+=(const Load& other) {
    return *this = {tokens + other.tokens, squares + other.squares, window_pairs + other.window_pairs};
  }
  friend Load operator+(Load a, const Load& b) { return a += b; }
  friend Load operator*(const Load& load, double factor) {
    return {load.tokens * factor, load.squares * factor, load.window_pairs * factor};
  }
};

/// A number of bytes that grows with the load.
struct Size {
  double per_token = 0;
  double per_square = 0;
  double fixed = 0;

  double at(const Load& load) const { return per_token * load.tokens + per_square * load.squares + fixed; }
  bool grows() const { return per_token > 0 || per_square > 0; }

  Size& operator+=(const Size& other) {
    return *this = {per_token + other.per_token, per_square + other.per_square, fixed + other.fixed};
  }
  friend Size operator+(Size a, const Size& b) { return a += b; }
  friend Size operator*(const Size& size, double factor) {
    return {size.per_token * factor, size.per_square * factor, size.fixed * factor};
  }
};

}  // namespace sim
