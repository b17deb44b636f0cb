#include "scenarios/format/algorithms.h"

namespace sim {
namespace {

/// Messages about a written RPC point at the algorithm's name.
Node write_rpc(const AlgorithmRpc& rpc, const std::vector<std::string_view>& after,
               const Position& position) {
  const auto placed = [&](Node node) {
    node.position = position;
    return node;
  };
  Node node = placed(Node::map());
  node.set("type", placed(Node::text(rpc.type)));
  node.set("model", placed(Node::text(rpc.role)));
  Node& earlier = node.set("after", placed(Node::list()));
  for (const std::string_view name : after) earlier.items.push_back(placed(Node::text(name)));
  if (rpc.samples_per_prompt > 0) {
    node.set("workload", placed(Node::map()))
        .set("samples_per_prompt", placed(Node::integer(rpc.samples_per_prompt)));
  }
  return node;
}

/// Maps are merged key by key; anything else is replaced.
void lay_over(Node& base, const Node& changes) {
  if (!base.is_map() || !changes.is_map()) {
    base = changes;
    return;
  }
  // An RPC that becomes a host RPC, such as a rule-based reward, loses its model.
  if (const Node* type = changes.find("type"); type != nullptr && lower_case(type->scalar) == "host")
    base.erase("model");
  for (const Entry& change : changes.entries) {
    const auto same = std::find_if(base.entries.begin(), base.entries.end(),
                                   [&](const Entry& entry) { return entry.key == change.key; });
    if (same == base.entries.end()) {
      base.entries.push_back(change);
    } else {
      same->key_position = change.key_position;
      lay_over(same->value, change.value);
    }
  }
}

}  // namespace

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all = [] {
    const AlgorithmRpc generate{"generate", "generate", "actor"};
    const AlgorithmRpc baseline{"generate_baseline", "generate", "actor", false, 1};
    const AlgorithmRpc old_log_prob{"old_log_prob", "infer", "actor"};
    const AlgorithmRpc ref_log_prob{"ref_log_prob", "infer", "ref", true};
    const AlgorithmRpc reward{"reward", "infer", "reward", true};
    const AlgorithmRpc values{"values", "infer", "critic"};
    const AlgorithmRpc train{"train", "train", "actor"};
    const AlgorithmRpc train_critic{"train_critic", "train", "critic"};
    return std::vector<Algorithm>{
        {"sft", {{train}}},
        {"dpo", {{{"ref_log_prob", "infer", "ref"}}, {train}}, 2},
        {"grpo", {{generate}, {old_log_prob, ref_log_prob, reward}, {train}}},
        {"dapo", {{generate}, {old_log_prob, ref_log_prob, reward}, {train}}},
        {"remax", {{generate, baseline}, {old_log_prob, ref_log_prob, reward}, {train}}},
        {"ppo", {{generate}, {old_log_prob, ref_log_prob, reward, values}, {train, train_critic}}},
    };
  }();
  return all;
}

const Algorithm& find_algorithm(const std::string& name) {
  const std::string wanted = lower_case(trim(name));
  std::vector<std::string> names;
  for (const Algorithm& algorithm : algorithms()) {
    if (algorithm.name == wanted) return algorithm;
    names.emplace_back(algorithm.name);
  }
  throw BadValue("unknown algorithm {}; {}", in_quotes(name), suggest(wanted, names));
}

std::pair<Node, const Algorithm*> expand_algorithm(const Field& algorithm, const Node& scenario) {
  const Algorithm& chosen = find_algorithm(algorithm.text());
  const Node* models = scenario.find("models");
  Node rpcs{.kind = Node::Kind::map, .position = algorithm.node().position};
  std::vector<std::string_view> previous_stage;
  for (const std::vector<AlgorithmRpc>& stage : chosen.stages) {
    std::vector<std::string_view> written;
    for (const AlgorithmRpc& rpc : stage) {
      if (models != nullptr && models->find(rpc.role) != nullptr) {
        rpcs.set(rpc.name, write_rpc(rpc, previous_stage, rpcs.position));
        written.push_back(rpc.name);
      } else if (!rpc.optional) {
        throw BadValue("{0} needs a model with the role {1}; add it to models, as in {1}: qwen2.5-7b",
                       chosen.name, rpc.role);
      }
    }
    previous_stage = written;
  }
  if (const Node* own = scenario.find("rpcs")) lay_over(rpcs, *own);
  return {rpcs, &chosen};
}

}  // namespace sim
