#pragma once

#include "sim/base/document/node.h"
#include "sim/plan/result.h"

namespace sim {

inline constexpr int kResultVersion = 1;

inline Node seconds_node(Seconds time) { return Node::real(time.count()); }
inline Node bytes_node(Bytes size) { return Node::integer(size.count()); }
inline Node range_node(const Confidence& confidence) {
  return Node::list({seconds_node(confidence.low), seconds_node(confidence.high)});
}
/// The kinds that are not zero.
Node by_kind_node(const Footprint& footprint);

/// What `sim run --json` prints.
Node result_json(const Evaluator& evaluator, const Result& result);

}  // namespace sim
