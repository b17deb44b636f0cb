#include "sim/api/memory.h"

#include "sim/plan/result_json.h"

namespace sim::api {
namespace {

std::vector<int> chosen_rpcs(const Scenario& scenario, const std::optional<std::string>& wanted) {
  std::vector<int> chosen;
  std::vector<std::string> names;
  for (int index = 0; index < std::ssize(scenario.rpcs); ++index) {
    const Rpc& rpc = scenario.rpcs[index];
    if (rpc.type == RpcType::host) continue;
    names.push_back(rpc.name);
    if (!wanted || rpc.name == *wanted) chosen.push_back(index);
  }
  if (wanted && chosen.empty())
    throw BadOption("rpc", fmt::format("no RPC named {} runs on devices; {}", in_quotes(*wanted),
                                       suggest(*wanted, names)));
  return chosen;
}

std::vector<StageLedger> stage_ledgers(const Evaluator& evaluator, int rpc) {
  const Execution execution = evaluator.plan()[rpc].execution();
  std::vector<StageLedger> stages(execution.cost ? 1 : execution.pp);
  Ledger ledger(evaluator);
  for (ledger.restart(); ledger.next_stretch();) {
    const int stage = ledger.stage_of(rpc);
    if (stage < 0) continue;
    StageLedger here{.devices = execution.cost ? execution.mesh : execution.stage_mesh(stage),
                     .capacity = ledger.capacity()};
    for (const Holdings& holdings : {ledger.resident(), ledger.added_by(rpc)}) {
      for (const auto& [owner, kind, bytes] : holdings) {
        (evaluator.copies().copy_of(owner) == evaluator.copies().copy_of(rpc) ? here.own[kind]
                                                                              : here.others) += bytes;
      }
    }
    if (stages[stage].devices.empty() || here.total() > stages[stage].total()) stages[stage] = here;
  }
  return stages;
}

RpcMemory memory_of(const Simulation& simulation, int index) {
  const Scenario& scenario = simulation.scenario();
  const Rpc& rpc = scenario.rpcs[index];
  const Execution execution = simulation.evaluator().plan()[index].execution();
  RpcMemory memory{.rpc = index, .ledgers = stage_ledgers(simulation.evaluator(), index)};
  if (execution.cost) return memory;
  const Constants constants = simulation.costing().constants_of(execution);
  memory.tree = memory_tree({scenario.shape_of(rpc), scenario.cluster, execution, rpc.type, constants},
                            simulation.costing().sequences_of(index));
  return memory;
}

Node module_json(const MemoryNode& node) {
  Node children = Node::list();
  for (const MemoryNode& child : node.children) children.items.push_back(module_json(child));
  return Node::map({{"name", Node::text(node.name)},
                    {"repeats", Node::integer(node.repeats)},
                    {"parameters", Node::integer(std::llround(std::min(9e18, node.parameters)))},
                    {"activation_bytes", bytes_node(Bytes::nearest(node.activations))},
                    {"children", std::move(children)}});
}

Node memory_json(const RpcMemory& memory) {
  Node stages = Node::list();
  for (std::size_t i = 0; i < memory.ledgers.size(); ++i) {
    const StageLedger& ledger = memory.ledgers[i];
    Node& json = stages.items.emplace_back(Node::map({{"devices", Node::text(ledger.devices.to_string())},
                                                      {"capacity_bytes", bytes_node(ledger.capacity)},
                                                      {"total_bytes", bytes_node(ledger.total())},
                                                      {"by_kind", by_kind_node(ledger.own)},
                                                      {"other_copies_bytes", bytes_node(ledger.others)}}));
    if (memory.tree.stages.empty()) continue;
    const StageTree& stage = memory.tree.stages[i];
    json.set("micro_batch_tokens", Node::real(memory.tree.tokens));
    json.set("micro_batches_in_flight", Node::real(stage.in_flight));
    json.set("peak_in", stage.peak_in.empty() ? Node() : Node::text(stage.peak_in));
    json.set("chunk_key", stage.chunk_key.empty() ? Node() : Node::text(stage.chunk_key));
    json.set("tree", module_json(stage.root));
  }
  return Node::map({{"stages", std::move(stages)}});
}

}  // namespace

Node MemoryResult::json() const {
  Node by_name = Node::map();
  for (const RpcMemory& one : rpcs)
    by_name.entries.push_back({simulation.scenario().rpcs[one.rpc].name, memory_json(one)});
  return Node::map({{"version", Node::integer(kResultVersion)},
                    {"fits", Node::boolean(fits())},
                    {"rpcs", std::move(by_name)}});
}

MemoryResult memory(const MemoryOptions& options, const Monitor& monitor) {
  ScenarioFile file = load_scenario(options.scenario, monitor);
  monitor.note_caveats(file.scenario.caveats);
  const std::vector<int> chosen = chosen_rpcs(file.scenario, options.rpc);
  MemoryResult result{Simulation(std::move(file))};
  for (const int rpc : chosen) {
    monitor.stop_if_interrupted();
    result.rpcs.push_back(memory_of(result.simulation, rpc));
  }
  return result;
}

}  // namespace sim::api
