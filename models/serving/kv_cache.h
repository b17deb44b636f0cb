#pragma once

#include <algorithm>
#include <limits>

namespace sim {

/// One replica's KV cache, as seen on the device that fills first.
struct KvCache {
  double bytes = 0;
  double bytes_per_token = 0;           ///< In the layers that attend to every earlier token.
  double windowed_bytes_per_token = 0;  ///< In those that keep only the last `window`.
  int window = 0;

  /// The window is applied to the batch's total, which overstates a batch of very unequal lengths.
  double bytes_for(double tokens, double sequences) const {
    return bytes_per_token * tokens + windowed_bytes_per_token * std::min(tokens, sequences * window);
  }
  /// The most tokens that so many sequences can hold together.
  double capacity(double sequences) const {
    const double left_by_full_windows = bytes - windowed_bytes_per_token * sequences * window;
    const double within_windows = bytes / (bytes_per_token + windowed_bytes_per_token);
    if (within_windows < sequences * window || windowed_bytes_per_token == 0) return within_windows;
    return bytes_per_token > 0 ? left_by_full_windows / bytes_per_token
                               : std::numeric_limits<double>::infinity();
  }
};

}  // namespace sim
