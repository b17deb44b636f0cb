// No key is ignored in silence. One that could matter elsewhere, but not where it stands, gets a warning
// unless it only repeats the default.
#include <set>

#include "models/architecture/sharding.h"
#include "scenarios/format/checks.h"
#include "scenarios/format/placement.h"
#include "scenarios/rpc_graph.h"
#include "scenarios/software/behaviour.h"
#include "scenarios/software/constants.h"

namespace sim {
namespace {

struct IdleRule {
  std::vector<std::string_view> keys;
  bool holds = false;
  std::string_view why;
};

std::vector<IdleRule> idle_rules(const ModelShape& shape, RpcType type, const Execution& e) {
  const bool engine = is_engine(e.backend);
  if (e.cost) return {{{"precision"}, !engine, "the cost is given"}};
  const EnumSet<LayerPart> parts = e.recompute.parts;
  const bool recomputes_absent_experts =
      shape.experts == 0 && (parts.contains(LayerPart::moe) || parts.contains(LayerPart::moe_act));
  const bool recomputes_absent_mlp =
      parts.contains(LayerPart::mlp) && shape.known() && !shape.has_dense_mlp();
  return {
      {{"cpu_optimizer"},
       type == RpcType::infer && e.backend != Backend::fsdp,
       "an infer RPC has no backward pass"},
      {{"fsdp_version", "deferred_reduction"}, e.backend != Backend::fsdp, "the backend is not fsdp"},
      {{"master_precision"},
       engine || (type == RpcType::infer && e.backend != Backend::fsdp),
       "this RPC holds only 16-bit weights"},
      {{"recompute", "gradient_precision", "activation_offload", "dp_overlap", "deferred_reduction"},
       type == RpcType::infer,
       "an infer RPC has no backward pass"},
      {{"recompute"},
       recomputes_absent_experts || recomputes_absent_mlp,
       "it lists a part that the model lacks"},
      {{"ep", "etp"}, shape.experts == 0, "the model has no experts"},
      {{"etp"},
       engine && e.etp != Grid::of(e).etp,
       "an inference engine splits each expert over what ep leaves of tp"},
      {{"zero", "shard_size", "sequence_parallel"}, engine, "an inference engine does not shard that way"},
      {{"shard_size"}, e.zero == 0, "zero is 0"},
      {{"sequence_parallel", "attention_dp"}, e.tp == 1, "tp is 1"},
      {{"attention_tp"}, !e.attention_dp, "attention_dp is false"},
      {{"merged_adapters"}, shape.lora_rank == 0, "the model has no adapters"},
      {{"merged_adapters"}, shape.lora_rank > 0 && !engine, "the backend is no inference engine"},
      {{"cp_mode"}, e.cp == 1, "cp is 1"},
      {{"draft_acceptance"}, e.draft_tokens == 0, "draft_tokens is 0"},
      {{"vpp"}, e.pp == 1, "pp is 1"},
      {{"fused_loss", "logits_chunk", "entropy"}, shape.head == Head::value, "a value head has no logits"},
      {{"offload"},
       type != RpcType::train && !e.offload.contains(ModelState::weights) && engine,
       "an inference engine holds only weights"},
  };
}

bool estimates_anything(const Rpc& rpc) {
  if (rpc.type == RpcType::host) return false;
  const auto estimated = [](const Execution& execution) { return !execution.cost; };
  if (!rpc.candidates.empty() && std::any_of(rpc.candidates.begin(), rpc.candidates.end(), estimated))
    return true;
  return rpc.placement ? estimated(*rpc.placement) : rpc.candidates.empty();
}

void warn_of_idle_rpc_keys(const Field& field, const Rpc& rpc, bool is_reader, int lag) {
  if (rpc.staleness > 0 && (!is_reader || lag == 0)) {
    field.at({"staleness"})
        .warn(is_reader ? "has no effect: this RPC runs after its model's train RPC, on the new weights"
                        : "has no effect: only a generate or infer RPC of a trained model can be stale");
  }
  if (!estimates_anything(rpc)) {
    if (field.has("rounds") && rpc.workload.rounds > 1)
      field.at({"rounds"}).warn("has no effect: the time is given");
    if (field.has("workload")) field.at({"workload"}).warn("has no effect: the time is given");
    return;
  }
  for (const std::string_view key : {"minibatches", "epochs"}) {
    if (rpc.type != RpcType::train && field.has("workload") && field.at({"workload"}).has(key)) {
      field.at({"workload", key}).warn("has no effect: only a train RPC takes optimizer steps");
    }
  }
}

void warn_of_idle_owners(const Field& calibration, const Scenario& scenario) {
  std::set<std::string> in_use;
  for (const Rpc& rpc : scenario.rpcs) {
    if (rpc.type == RpcType::host) continue;
    // Search may yet choose any backend and device.
    if (!rpc.placement || !rpc.candidates.empty()) return;
    const Device& device = scenario.cluster.pool_of(rpc.placement->mesh.first_device()).device;
    for (std::string& owner : owners_in_use(scenario, device, rpc.placement->backend))
      in_use.insert(std::move(owner));
  }
  for (const Field& owner : calibration.entries()) {
    if (!in_use.contains(owner.key())) owner.warn(fmt::format("has no effect: no RPC uses {}", owner.key()));
  }
}

void warn_of_idle_batch_overhead(const Field& calibration, const Scenario& scenario) {
  const auto passes_padded_batches = [&](const Rpc& rpc) {
    if (!estimates_anything(rpc)) return false;
    const Execution execution = rpc.placement.value_or(Execution());
    return behaviour_of(scenario, rpc.model, rpc.type, execution).padded_batches > 0;
  };
  if (std::ranges::any_of(scenario.rpcs, passes_padded_batches)) return;
  for (const Field& owner : calibration.entries()) {
    if (!owner.has("batch_token_overhead")) continue;
    owner.at({"batch_token_overhead"})
        .warn("has no effect: this release's controller passes no padded batch; call_overhead is its cost");
  }
}

void warn_of_images(const Field& root, const Scenario& scenario) {
  const auto sees = [&](const Rpc& rpc) { return estimates_anything(rpc) && scenario.shape_of(rpc).vision; };
  const auto is_not_told = [&](const Rpc& rpc) { return sees(rpc) && !rpc.workload.images; };
  const Field images = root.at({"workload", "images"});
  if (const auto rpc = std::ranges::find_if(scenario.rpcs, is_not_told); rpc != scenario.rpcs.end()) {
    images.warn(
        fmt::format("{} has a vision tower, and prompts are assumed to have no images; give images and "
                    "image_tokens, or images: 0",
                    scenario.shape_of(*rpc).name));
  } else if (scenario.workload.images.value_or(0) > 0 && std::ranges::none_of(scenario.rpcs, sees)) {
    images.warn("has no effect: no estimated RPC has a model with a vision tower");
  }
}

}  // namespace

void warn_of_idle_placement_keys(const Field& written, const Scenario& scenario, const Rpc& rpc,
                                 const Execution& execution) {
  Execution usual = default_execution(rpc.type, execution.backend);
  usual.etp = execution.tp;
  usual.shard_size = execution.dp * execution.cp;
  const std::vector<IdleRule> rules = idle_rules(scenario.shape_of(rpc), rpc.type, execution);
  for (const Field& field : written.entries()) {
    const std::string& key = field.key();
    const auto idle = std::find_if(rules.begin(), rules.end(), [&](const IdleRule& rule) {
      return rule.holds && std::count(rule.keys.begin(), rule.keys.end(), key) > 0;
    });
    if (!applies_to(key, rpc.type)) {
      field.warn(fmt::format("has no effect on an RPC of type {}", name_of(rpc.type)));
    } else if (execution.cost && only_for_estimates(key)) {
      field.warn("has no effect: the cost is given");
    } else if (idle != rules.end()) {
      const auto& write = find_key(placement_keys(), key)->write;
      if (to_yaml(write(execution)) != to_yaml(write(usual)))
        field.warn(fmt::format("has no effect: {}", idle->why));
    }
  }
}

void warn_of_idle_settings(const Field& root, const Scenario& scenario) {
  const RpcGraph graph(scenario);
  std::vector<bool> used(scenario.models.size());
  bool estimates = false;
  bool estimates_training = false;
  bool estimates_sync = false;
  for (int index = 0; index < std::ssize(scenario.rpcs); ++index) {
    const Rpc& rpc = scenario.rpcs[index];
    if (rpc.model >= 0) used[rpc.model] = true;
    estimates = estimates || estimates_anything(rpc);
    estimates_training = estimates_training || (estimates_anything(rpc) && rpc.type == RpcType::train);
    estimates_sync = estimates_sync || (graph.is_reader(index) && rpc.placement &&
                                        !rpc.placement->sync.time && scenario.shape_of(rpc).known());
    warn_of_idle_rpc_keys(root.at({"rpcs", rpc.name}), rpc, graph.is_reader(index), graph.lag(index));
  }
  for (std::size_t model = 0; model < used.size(); ++model) {
    if (!used[model])
      root.at({"models", scenario.models[model].role}).warn("has no effect: no RPC uses this model");
  }
  const auto warn_if = [&](bool idle, std::initializer_list<std::string_view> path, std::string_view why) {
    if (idle) root.at(path).warn(fmt::format("has no effect: {}", why));
  };
  const Workload& workload = scenario.workload;
  warn_if(!estimates_training && workload.minibatches > 1, {"workload", "minibatches"},
          "no train RPC is estimated");
  warn_if(!estimates_training && workload.epochs > 1, {"workload", "epochs"}, "no train RPC is estimated");
  const bool samples = std::any_of(scenario.rpcs.begin(), scenario.rpcs.end(), [](const Rpc& rpc) {
    return estimates_anything(rpc) && rpc.workload.mean_sequence() < rpc.workload.longest_sequence();
  });
  warn_if(!samples && scenario.seed != 0, {"workload", "seed"}, "no lengths are drawn");
  warn_if(!samples && workload.length_correlation != Workload().length_correlation,
          {"workload", "length_correlation"}, "no lengths are drawn");
  warn_of_images(root, scenario);
  for (int model = 0; model < std::ssize(scenario.models); ++model) {
    warn_if(scenario.models[model].shape.train_mtp && !scenario.trains(model),
            {"models", scenario.models[model].role, "train_mtp"}, "no RPC trains this model");
  }
  const bool all_given = !estimates && !estimates_sync;
  warn_if(all_given && !root.has("search") && !scenario.framework->is_bare(), {"framework"},
          "every cost is given");
  warn_if(all_given && !scenario.calibration.empty(), {"calibration"}, "every cost is given");
  if (all_given || !root.has("calibration")) return;
  warn_of_idle_owners(root.at({"calibration"}), scenario);
  warn_of_idle_batch_overhead(root.at({"calibration"}), scenario);
}

}  // namespace sim
