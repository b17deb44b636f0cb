#include "models/architecture/sharding.h"

namespace sim {

Grid Grid::of(const Execution& execution) {
  const int etp = is_engine(execution.backend) ? std::max(1, execution.tp / execution.ep) : execution.etp;
  return {execution.tp, execution.cp, execution.ep, etp, execution.attention_dp ? execution.attention_tp : 1};
}

int Grid::size(Axis axis) const {
  switch (axis) {
    case Axis::tp: return tp;
    case Axis::tp_cp: return tp * cp;
    case Axis::ep: return ep;
    case Axis::etp: return etp;
    case Axis::attention_tp: return attention_tp;
    case Axis::replicated: break;
  }
  return 1;
}

double Dimension::local(const Grid& grid) const {
  const int ways = grid.size(axis);
  if (ways == 1 && pad_to == 1) return whole();
  return static_cast<double>(divide_rounding_up(count, std::int64_t{ways} * pad_to) * pad_to) * width;
}

bool Dimension::splits_over(int ways) const {
  return uneven == Uneven::pad || ways == 1 || count % ways == 0 ||
         (uneven == Uneven::duplicate && ways % count == 0);
}

double Tensor::whole_elements() const {
  double elements = 1;
  for (const Dimension& dimension : dimensions) elements *= dimension.whole();
  return elements;
}

double Tensor::local_elements(const Grid& grid) const {
  double elements = 1;
  for (const Dimension& dimension : dimensions) elements *= dimension.local(grid);
  return elements;
}

bool Tensor::uses_each_axis_once() const {
  EnumSet<Axis> used;
  for (const Dimension& dimension : dimensions) {
    const Axis axis = dimension.axis == Axis::tp_cp ? Axis::tp : dimension.axis;
    if (axis != Axis::replicated && used.contains(axis)) return false;
    used.insert(axis);
  }
  return true;
}

std::optional<Dimension> Tensor::misfit(const Grid& grid) const {
  for (const Dimension& dimension : dimensions) {
    if (!dimension.splits_over(grid.size(dimension.axis))) return dimension;
  }
  return std::nullopt;
}

}  // namespace sim
