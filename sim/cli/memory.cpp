#include "models/memory/memory_tree.h"
#include "sim/base/quantity_text.h"
#include "sim/cli/files.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"
#include "sim/plan/replay.h"
#include "sim/plan/result_json.h"

namespace sim::cli {
namespace {

/// The ledger of a stage's fullest device while the RPC runs.
struct StageLedger {
  Mesh devices;
  Footprint own;  ///< Of the RPC and its copy.
  Bytes others;
  Bytes capacity;

  Bytes total() const { return own.total() + others; }
};

struct RpcMemory {
  int rpc = 0;
  MemoryTree tree;  ///< Without stages for a given cost.
  std::vector<StageLedger> ledgers;
};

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

RpcMemory memory_of(Replay& replay, int index) {
  const Scenario& scenario = replay.evaluator().scenario();
  const Rpc& rpc = scenario.rpcs[index];
  const Execution execution = replay.plan()[index].execution();
  RpcMemory memory{.rpc = index, .ledgers = stage_ledgers(replay.evaluator(), index)};
  if (execution.cost) return memory;
  const Constants constants = replay.costing().constants_of(execution);
  memory.tree = memory_tree({scenario.shape_of(rpc), scenario.cluster, execution, rpc.type, constants},
                            replay.costing().sequences_of(index));
  return memory;
}

Node node_json(const MemoryNode& node) {
  Node children = Node::list();
  for (const MemoryNode& child : node.children) children.items.push_back(node_json(child));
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
    json.set("tree", node_json(stage.root));
  }
  return Node::map({{"stages", std::move(stages)}});
}

/// Below a layer's sublayers, only what holds a visible share gets a line.
void add_rows(const MemoryNode& node, std::size_t depth, const MemoryNode& root, TextTable& table) {
  constexpr double kLeastShare = 0.002;
  if (depth > 1 && node.parameters <= kLeastShare * root.parameters &&
      node.activations <= kLeastShare * root.activations)
    return;
  table.add(
      {std::string(2 * depth, ' ') + node.name + (node.repeats > 1 ? fmt::format(" x {}", node.repeats) : ""),
       node.parameters > 0 ? rounded_count(node.parameters) : "",
       node.activations > 0 ? rounded_text(Bytes::nearest(node.activations)) : ""},
      depth < 2 ? Tone::strong : Tone::plain);
  for (const MemoryNode& child : node.children) add_rows(child, depth + 1, root, table);
}

void print_ledger(const StageLedger& ledger, const Console& console) {
  std::vector<std::string> parts;
  for (const MemoryKind kind : kAllMemoryKinds) {
    if (ledger.own[kind] > Bytes())
      parts.push_back(fmt::format("{} {}", name_of(kind), rounded_text(ledger.own[kind])));
  }
  if (ledger.others > Bytes()) parts.push_back("other copies " + rounded_text(ledger.others));
  console.line("{}", console.styled(ledger.total() > ledger.capacity ? Tone::bad : Tone::strong,
                                    fmt::format("Total {} of {}", rounded_text(ledger.total()),
                                                rounded_text(ledger.capacity))));
  constexpr std::size_t kPartsALine = 4;
  for (std::size_t first = 0; first < parts.size(); first += kPartsALine) {
    console.line(
        "  {}",
        fmt::join(std::span(parts).subspan(first, std::min(kPartsALine, parts.size() - first)), ", "));
  }
}

void print_memory(const Evaluator& evaluator, const RpcMemory& memory, const Console& console) {
  const Rpc& rpc = evaluator.scenario().rpcs[memory.rpc];
  const Execution& execution = evaluator.plan()[memory.rpc].option->execution;
  for (std::size_t i = 0; i < memory.ledgers.size(); ++i) {
    const StageLedger& ledger = memory.ledgers[i];
    console.line("{}: {}, each of devices {}", console.styled(Tone::strong, printable(rpc.name)),
                 execution.cost ? "a given cost" : layout_text(execution), ledger.devices.to_string());
    if (!execution.cost) {
      const StageTree& stage = memory.tree.stages[i];
      TextTable table({"module", ">parameters",
                       fmt::format(">{} for {:.0f} tokens", rpc.type == RpcType::train ? "kept" : "written",
                                   memory.tree.tokens)});
      add_rows(stage.root, 0, stage.root, table);
      table.print(console);
      const std::string held =
          rpc.type == RpcType::train ? fmt::format("; micro-batches in flight: {:.3g}", stage.in_flight) : "";
      if (!stage.peak_in.empty()) console.line("The peak is in {}{}", stage.peak_in, held);
      if (!stage.sliceable.empty()) console.line("{} would slice from {}", stage.chunk_key, stage.sliceable);
    }
    print_ledger(ledger, console);
    console.line("");
  }
}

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
    throw BadValue("--rpc: no RPC named {} runs on devices; {}", in_quotes(*wanted), suggest(*wanted, names));
  return chosen;
}

ExitCode show_memory(const Arguments& arguments, const Console& console) {
  const ScenarioFile file = load_scenario(arguments, console);
  const std::vector<int> chosen = chosen_rpcs(file.scenario, arguments.text("rpc"));
  Replay replay(file);
  const Result result = evaluate(replay.evaluator());
  Node rpcs = Node::map();
  for (const int rpc : chosen) {
    const RpcMemory memory = memory_of(replay, rpc);
    if (arguments.has("json")) {
      rpcs.entries.push_back({file.scenario.rpcs[rpc].name, memory_json(memory)});
    } else {
      print_memory(replay.evaluator(), memory, console);
    }
  }
  if (arguments.has("json")) {
    console.write(to_json(Node::map({{"version", Node::integer(kResultVersion)},
                                     {"fits", Node::boolean(result.fits())},
                                     {"rpcs", std::move(rpcs)}})));
  } else {
    print_verdict(replay.evaluator(), result, console);
  }
  return result.fits() ? ExitCode::done : ExitCode::does_not_fit;
}

}  // namespace

Command memory_command() {
  return {"memory",
          "FILE",
          "parameters and activations module by module, for each pipeline stage",
          "sim memory grpo.yaml --rpc train",
          {kSetFlag, kJsonFlag, {"rpc", "NAME", "only this RPC"}},
          show_memory};
}

}  // namespace sim::cli
