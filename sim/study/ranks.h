#pragma once

#include <string>

namespace sim {

/// The processes that share a sweep. All of them make the same calls in the same order. This class is one
/// process alone.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  /// The texts of all the ranks, in order, on every rank.
  virtual std::string concatenate(const std::string& own) { return own; }
};

}  // namespace sim
