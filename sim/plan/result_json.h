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

Node texts_node(std::span<const std::string> texts);
/// Adds the cost of a step, and the time and cost of the whole run. Each is null if it is unknown.
void add_spending(Node& json, const Scenario& scenario, Seconds step);

}  // namespace sim
