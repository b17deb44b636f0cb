#include "scenarios/frameworks/common/shell/flow.h"

#include <utility>

#include "scenarios/frameworks/common/shell/merging.h"

namespace sim::shell {

std::string Flow::doubt() const {
  if (!doubt_.empty()) return doubt_;
  const auto landing = std::ranges::find_if(landings_, [](const Landing& one) { return !one.doubt.empty(); });
  return landing != landings_.end() ? landing->doubt : "";
}

void Flow::branch(Truth condition, const Action& if_so, const Action& if_not) {
  State& state = context_.state;
  if (!state.is_reached) return;
  if (condition.is_known()) return condition.holds ? if_so() : if_not();
  State other = context_.saved();
  const std::string outer = std::exchange(doubt_, std::move(condition.doubt));
  const std::string own = doubt_;
  if_so();
  std::swap(state, other);
  if (!other.is_reached) doubt_ = outer;
  if_not();
  doubt_ = outer;
  std::swap(state, other);
  merge(context_, std::move(other), own);
}

void Flow::catching(Target target, const Action& body) {
  landings_.push_back({target, context_.state.scopes.size()});
  body();
  Landing landing = std::move(landings_.back());
  landings_.pop_back();
  if (landing.waiting) merge(context_, *std::move(landing.waiting), landing.doubt);
}

bool Flow::jump(Target target, std::int64_t levels) {
  Landing* found = nullptr;
  for (auto landing = landings_.rbegin(); landing != landings_.rend() && levels > 0; ++landing) {
    // A return in a subshell ends only that, and no loop is left from inside a call.
    if (landing->target == target ||
        (target == Target::after_call && landing->target == Target::after_shell)) {
      found = &*landing;
      --levels;
    } else if (landing->target > target && landing->target >= Target::after_call) {
      break;
    }
  }
  if (found == nullptr) return false;
  State here = context_.saved();
  if (found->doubt.empty()) found->doubt = doubt();
  leave_scopes(found->scopes);
  if (found->waiting) merge(context_, *std::move(found->waiting), found->doubt);
  found->waiting = std::exchange(context_.state, std::move(here));
  context_.state.is_reached = false;
  return true;
}

bool Flow::is_in_a_loop() const {
  return std::ranges::count(landings_, Target::after_loop, &Landing::target) > 0;
}

void Flow::repeat_unknown_times(const std::string& cause, const Action& round, const Action& undo) {
  const std::string outer = std::exchange(doubt_, cause);
  for (bool is_settled = false; !is_settled && context_.state.is_reached;) {
    const State before = context_.saved();
    undo();
    round();
    is_settled = context_.state.is_reached && widen(context_, before, cause);
  }
  doubt_ = outer;
  // Only a jump leaves the loop.
  context_.state.is_reached = false;
}

void Flow::leave_scopes(std::size_t kept) {
  std::vector<Scope>& scopes = context_.state.scopes;
  while (scopes.size() > kept) {
    const Scope left = std::move(scopes.back());
    scopes.pop_back();
    for (const auto& [name, variable] : left.variables) {
      if (variable.may_be_outer) context_.forget(name, joined(variable.values));
    }
  }
}

void Flow::with_scope(Scope scope, const Action& body) {
  const std::size_t kept = context_.state.scopes.size();
  context_.state.scopes.push_back(std::move(scope));
  body();
  leave_scopes(kept);
}

void Flow::in_subshell(const Action& body) {
  State outer = context_.saved();
  catching(Target::after_shell, body);
  const bool ends = context_.state.is_reached;
  const std::string endless = ends ? "" : context_.mark("a loop that never ends");
  outer.status = ends ? context_.state.status : Truth{.doubt = endless};
  for (std::size_t i = 0; i < outer.scopes.size(); ++i) {
    for (const std::string& stream : {kInput, kOutput}) {
      const auto kept = outer.scopes[i].variables.find(stream);
      if (kept == outer.scopes[i].variables.end() || kept->second.values.empty()) continue;
      kept->second.values = ends ? context_.state.scopes[i].variables[stream].values : Arguments{{endless}};
    }
  }
  context_.state = std::move(outer);
}

}  // namespace sim::shell
