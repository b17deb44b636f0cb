#include "scenarios/frameworks/common/differences.h"

#include "scenarios/copies.h"
#include "scenarios/format/placement.h"
#include "scenarios/format/sections.h"
#include "scenarios/format/stream.h"
#include "scenarios/frameworks/common/export.h"
#include "scenarios/software/behaviour.h"

namespace sim {
namespace {

std::string difference(const Scenario& scenario, const Rpc& rpc, const Entry& planned, const Node* real) {
  return fmt::format(
      "{} runs {} with {}, where the plan has {}", scenario.framework->name, rpc.name,
      real != nullptr ? fmt::format("{}: {}", planned.key, flow_text(*real)) : "no " + planned.key,
      flow_text(planned.value));
}

/// A framework may take a limit for each rank, so that the whole is rounded up.
bool is_rounded_up(std::string_view key, const Execution& planned, const Execution& real) {
  const auto is = [&](int Execution::*member, int ranks) {
    return real.*member == divide_rounding_up(planned.*member, ranks) * ranks;
  };
  if (key == "micro_tokens") return is(&Execution::micro_tokens, planned.cp);
  if (!planned.attention_dp) return false;
  return (key == "max_sequences" && is(&Execution::max_sequences, planned.schedulers())) ||
         (key == "max_batched_tokens" && is(&Execution::max_batched_tokens, planned.schedulers())) ||
         (key == "cuda_graph" && planned.largest_graph > 0 &&
          is(&Execution::largest_graph, planned.schedulers()));
}

}  // namespace

std::vector<std::string> assignments_of_models(const Scenario& plan) {
  const Roles roles(plan);
  std::vector<std::string> assignments;
  for (const auto& [role, rpc] : {std::pair("actor", roles.train),
                                  {"ref", roles.ref_log_prob},
                                  {"critic", roles.train_critic},
                                  {"reward", roles.reward}}) {
    if (rpc == nullptr || (rpc != roles.train && rpc->model == roles.train->model)) continue;
    ModelShape shape = plan.shape_of(*rpc);
    shape.lora_rank = 0;
    shape.train_mtp = false;
    assignments.push_back(fmt::format("models.{}={}", role, to_json(write_model(shape))));
  }
  return assignments;
}

Scenario read_launched(const Imported& imported, const Scenario& plan) {
  Node document = imported.document;
  // A batch job's `staleness` may come back as a stream, whose limits are no concern of the export.
  if (Node* rpcs = document.find("rpcs");
      !plan.streaming_rpc() && rpcs != nullptr && rpcs->find("generate") != nullptr)
    rpcs->find("generate")->erase("stream");
  set_at(document, {"workload", "iterations"}, Node::integer(plan.iterations));
  return read_scenario(document).scenario;
}

Node settings_in_force(const Scenario& scenario, const Rpc& rpc) {
  const ModelShape& shape = scenario.shape_of(rpc);
  const Copies copies(scenario);
  const int index = static_cast<int>(&rpc - scenario.rpcs.data());
  const Copy& copy = copies[copies.copy_of(index)];
  Execution e = with_framework_defaults(scenario, rpc, *rpc.placement);
  const bool trains = rpc.type == RpcType::train;
  e.offload = trains ? copy.offload : (copy.offload.contains(ModelState::weights) ? kOffloadAll : Offload());
  if (e.pp == 1) e.stage_layers = {};
  if (e.backend == Backend::fsdp) e.deferred_reduction = pass_behaviour_of(scenario, rpc).reduces_once_a_step;
  Node keys = write_execution(e, rpc);
  const auto erase_if = [&](bool is_idle, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (is_idle) keys.erase(name);
    }
  };
  const bool is_fsdp = e.backend == Backend::fsdp;
  erase_if(copy.owner != index, {"offload", "master_precision"});
  erase_if(!trains && !is_fsdp, {"zero", "shard_size", "master_precision"});
  erase_if(!scenario.trains(rpc.model) && pass_behaviour_of(scenario, rpc).streams_weights,
           {"offload", "cpu_optimizer"});
  erase_if(is_engine(e.backend), {"etp", "sequence_parallel", "expandable_segments"});
  erase_if(e.backend == Backend::sglang, {"max_model_len"});
  erase_if(shape.experts == 0, {"ep", "etp"});
  erase_if(shape.head == Head::value, {"fused_loss", "logits_chunk"});
  erase_if(e.tp == 1, {"sequence_parallel", "attention_dp"});
  erase_if(!e.attention_dp, {"attention_tp"});
  erase_if(e.cp == 1, {"cp_mode"});
  return keys;
}

Node stream_in_force(const Rpc& generate) {
  Stream stream = *generate.stream;
  stream.concurrency = static_cast<int>(
      std::min<std::int64_t>(most_groups_in_flight(generate) * generate.workload.samples_per_prompt,
                             std::numeric_limits<int>::max()));
  if (stream.ahead == 0) stream = {.concurrency = stream.concurrency, .fetches = stream.fetches};
  return write_keys(stream_keys(), stream);
}

std::vector<std::string> differences_from_plan(const Scenario& plan, const Scenario& launched) {
  const Roles roles(plan);
  const Roles launched_roles(launched);
  std::vector<std::string> differences;
  for (std::size_t role = 0; role < roles.all().size(); ++role) {
    const Rpc* planned = roles.all()[role];
    const Rpc* real = launched_roles.all()[role];
    if (planned == nullptr || real == nullptr) continue;
    const Node got = settings_in_force(launched, *real);
    const int layers = plan.shape_of(*planned).layers;
    for (const Entry& key : settings_in_force(plan, *planned).entries) {
      const Node* value = got.find(key.key);
      const bool is_same_split =
          key.key == "stage_layers" && layers_per_virtual_stage(*planned->placement, layers) ==
                                           layers_per_virtual_stage(*real->placement, layers);
      // A key that is absent has no effect there, which follows from another that differs.
      const bool is_same = value == nullptr ? !key.key.starts_with("micro_") && key.key != "cost"
                                            : flow_text(*value) == flow_text(key.value);
      if (key.key == "mesh" || key.key == "sync" || key.key == "draft_acceptance" || is_same_split ||
          is_same || is_rounded_up(key.key, *planned->placement, *real->placement))
        continue;
      differences.push_back(difference(plan, *planned, key, value));
    }
  }
  if (roles.generate->stream && launched_roles.generate->stream) {
    const Node got = stream_in_force(*launched_roles.generate);
    for (const Entry& key : stream_in_force(*roles.generate).entries) {
      if (got.find(key.key)->scalar != key.value.scalar)
        differences.push_back(difference(plan, *roles.generate, key, got.find(key.key)));
    }
  }
  return differences;
}

}  // namespace sim
