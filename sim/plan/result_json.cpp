#include "sim/plan/result_json.h"

#include "models/architecture/module_tree.h"
#include "scenarios/format/sections.h"
#include "sim/base/text.h"
#include "sim/plan/money.h"

namespace sim {
namespace {

Node model_json(const ModelShape& shape) {
  const ModelSizes sizes = sizes_of(shape);
  return Node::map(
      {{"parameters", Node::integer(sizes.text_parameters)},
       {"vision_parameters", Node::integer(sizes.vision_parameters)},
       {"cache_bytes_per_token", bytes_node(Bytes::nearest(sizes.cache_bytes_per_token))},
       {"state_bytes_per_sequence", bytes_node(Bytes::nearest(sizes.state_bytes_per_sequence))}});
}

Node rpc_json(const RpcResult& rpc) {
  Node parts = Node::map();
  for (std::size_t i = 0; i < kTimeParts; ++i) {
    const auto part = static_cast<TimePart>(i);
    if (rpc.parts[part] > Seconds()) parts.set(name_of(part), seconds_node(rpc.parts[part]));
  }
  Node node = Node::map({{"time_s", seconds_node(rpc.time)},
                         {"sync_s", seconds_node(rpc.sync)},
                         {"time_parts_s", std::move(parts)}});
  if (rpc.mfu) node.set("mfu", Node::real(*rpc.mfu));
  if (const auto& generation = rpc.generation) {
    node.set("generation",
             Node::map({{"saturated_s", seconds_node(generation->saturated)},
                        {"tail_s", seconds_node(generation->tail)},
                        {"tools_s", seconds_node(generation->at_tools)},
                        {"preemptions", Node::integer(generation->preemptions)},
                        {"reused_share", Node::real(generation->reused_share)},
                        {"evicted_share", Node::real(generation->evicted_share)},
                        {"cache_sequences", rpc.mfu ? Node::real(generation->cache_sequences) : Node()}}));
  }
  return node;
}

Node stream_json(const StreamRun& run) {
  Node node = Node::map({{"mean_age", Node::real(run.mean_age)},
                         {"max_age", Node::integer(run.max_age)},
                         {"recomputed_share", Node::real(run.recomputed_share)},
                         {"wasted_share", Node::real(run.wasted_share)},
                         {"trainer_wait_s", seconds_node(run.trainer_wait)},
                         {"idle_share", Node::real(run.idle_share)}});
  if (run.draining > Seconds()) node.set("drain_s", seconds_node(run.draining));
  return node;
}

Node group_json(const Evaluator& evaluator, const OverlapGroup& group) {
  const Scenario& scenario = evaluator.scenario();
  Node rpcs = Node::list();
  for (const int rpc : group.rpcs) rpcs.items.push_back(Node::text(scenario.rpcs[rpc].name));
  Node owners = Node::map();
  for (const auto& [rpc, bytes] : by_owner(group.at_peak()))
    owners.entries.push_back({scenario.rpcs[rpc].name, bytes_node(bytes)});
  const bool idle = group.peak_task < 0;
  return Node::map(
      {{"devices", Node::text(group.devices.to_string())},
       {"rpcs", std::move(rpcs)},
       {"capacity_bytes", bytes_node(group.capacity)},
       {"peak_bytes", bytes_node(group.peak)},
       {"reserved_bytes", bytes_node(group.reserved)},
       {"peak_at_s", idle ? Node() : seconds_node(group.peak_at)},
       {"peak_during",
        idle ? Node() : Node::text(task_name(scenario, evaluator.step().tasks[group.peak_task]))},
       {"by_kind", by_kind_node(group.peak_by_kind())},
       {"by_rpc", std::move(owners)}});
}

}  // namespace

Node by_kind_node(const Footprint& footprint) {
  Node kinds = Node::map();
  for (const MemoryKind kind : kAllMemoryKinds) {
    if (footprint[kind] != Bytes()) kinds.set(name_of(kind), bytes_node(footprint[kind]));
  }
  return kinds;
}

void add_spending(Node& json, const Scenario& scenario, Seconds step) {
  const Spending spending = spending_of(scenario, step);
  for (const auto& [name, figure] : kSpendingFields)
    json.set(name, spending.*figure ? Node::real(*(spending.*figure)) : Node());
}

Node texts_node(std::span<const std::string> texts) {
  Node list = Node::list();
  for (const std::string& text : texts) list.items.push_back(Node::text(text));
  return list;
}

Node result_json(const Evaluator& evaluator, const Result& result) {
  const Scenario& scenario = evaluator.scenario();
  Node json =
      Node::map({{"version", Node::integer(kResultVersion)},
                 {"fits", Node::boolean(result.fits())},
                 {"too_close_to_call", Node::boolean(result.too_close_to_call())},
                 {"makespan_s", seconds_node(result.makespan)},
                 {"step_s", seconds_node(result.step)},
                 {"step_deviation_s", seconds_node(result.step_deviation)},
                 {"gpu_hours_per_step", Node::real(result.gpu_hours)},
                 {"tokens_per_s_per_gpu",
                  result.tokens_per_gpu_second > 0 ? Node::real(result.tokens_per_gpu_second) : Node()},
                 {"peak_bytes", bytes_node(result.peak())},
                 {"headroom_bytes", bytes_node(result.tightest().headroom())},
                 {"host_peak_bytes", bytes_node(result.host_peak)}});
  add_spending(json, scenario, result.step);
  const Confidence& confidence = result.confidence;
  json.set("step_range_s", range_node(confidence));
  json.set("step_range_note", confidence.note.empty() ? Node() : Node::text(confidence.note));
  json.set("least_trusted_difference", Node::real(confidence.least_trusted_difference));
  json.set("software", write_software(scenario));
  Node& models = json.set("models", Node::map());
  for (const Model& model : scenario.models) models.entries.push_back({model.role, model_json(model.shape)});
  Node& rpcs = json.set("rpcs", Node::map());
  for (std::size_t rpc = 0; rpc < result.rpcs.size(); ++rpc)
    rpcs.entries.push_back({scenario.rpcs[rpc].name, rpc_json(result.rpcs[rpc])});
  if (result.stream) rpcs.entries[result.stream->rpc].value.set("stream", stream_json(*result.stream));
  if (const std::optional<StreamRun>& run = result.stream)
    json.set("bottleneck", Node::text(run->generation_sets_the_pace ? "generation" : "training"));
  Node& groups = json.set("groups", Node::list());
  for (const OverlapGroup& group : result.groups) groups.items.push_back(group_json(evaluator, group));
  Node& problems = json.set("problems", Node::list());
  for (const Problem& problem : result.problems) {
    problems.items.push_back(
        Node::map({{"kind", Node::text(name_of(problem.kind))}, {"message", Node::text(problem.message)}}));
  }
  json.set("overflow_chance", result.fits() ? Node::real(chance_of_any(result.overflows)) : Node());
  Node& overflows = json.set("overflows", Node::list());
  const auto count = [](std::optional<int> value) { return value ? Node::integer(*value) : Node(); };
  for (const Overflow& overflow : result.overflows) {
    overflows.items.push_back(Node::map({{"rpc", Node::text(scenario.rpcs[overflow.rpc].name)},
                                         {"chance", Node::real(overflow.chance)},
                                         {"safe_micro_tokens", count(overflow.safe_micro_tokens)},
                                         {"safe_micro_batch", count(overflow.safe_micro_batch)}}));
  }
  json.set("notes", texts_node(result.notes));
  json.set("caveats", texts_node(scenario.caveats));
  return json;
}

}  // namespace sim
