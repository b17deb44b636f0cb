#include "sim/api/memory.h"

#include "sim/base/quantity_text.h"
#include "sim/cli/options.h"
#include "sim/cli/summary.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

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

void print_ledger(const api::StageLedger& ledger, const Console& console) {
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

void print_memory(const Evaluator& evaluator, const api::RpcMemory& memory, const Console& console) {
  const Rpc& rpc = evaluator.scenario().rpcs[memory.rpc];
  const Execution& execution = evaluator.plan()[memory.rpc].costed->execution;
  for (std::size_t i = 0; i < memory.ledgers.size(); ++i) {
    const api::StageLedger& ledger = memory.ledgers[i];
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

ExitCode show_memory(const Arguments& arguments, const Console& console) {
  const api::MemoryResult result =
      api::memory({.scenario = scenario_of(arguments), .rpc = arguments.text("rpc")}, monitor_on(console));
  if (arguments.has("json")) {
    console.write(to_json(result.json()));
  } else {
    const Simulation& simulation = result.simulation;
    for (const api::RpcMemory& memory : result.rpcs) print_memory(simulation.evaluator(), memory, console);
    print_verdict(simulation.evaluator(), simulation.result(), console);
  }
  return verdict(result.fits());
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
