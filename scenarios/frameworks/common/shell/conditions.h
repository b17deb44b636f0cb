#pragma once

#include <span>

#include "scenarios/frameworks/common/shell/unknowns.h"

namespace sim::shell {

/// Whether a command succeeds, or the mark of why that is unknown.
struct Truth {
  bool holds = true;
  std::string doubt;

  bool is_known() const { return doubt.empty(); }
  bool is(bool value) const { return is_known() && holds == value; }
};

Truth both(const Truth& a, const Truth& b);
Truth either(const Truth& a, const Truth& b);

/// The words between [ and ], or between [[ and ]], where the right of == is a pattern.
Truth evaluate_test(std::span<const std::string> words, bool has_patterns, int line, Unknowns& unknowns);

}  // namespace sim::shell
