// A whole entry of a placement: what it inherits, its defaults, and the keys that depend on each other.
#include <set>

#include "scenarios/format/placement.h"

namespace sim {

Node with_inherited_keys(const Field& entry, const Node* placement, RpcType type) {
  Node merged = entry.node();
  merged.erase("like");
  std::vector<std::string> chain;
  for (const Node* like = entry.node().find("like"); like != nullptr;) {
    const Node* other = placement != nullptr ? placement->find(like->scalar) : nullptr;
    if (other == nullptr) {
      std::vector<std::string> names;
      for (const Entry& known : placement != nullptr ? placement->entries : std::vector<Entry>{})
        names.push_back(known.key);
      throw BadValue("placement has no entry {}; {}", in_quotes(like->scalar), suggest(like->scalar, names));
    }
    const bool seen = std::count(chain.begin(), chain.end(), like->scalar) > 0;
    chain.push_back(like->scalar);
    if (seen) throw BadValue("these entries are like each other in a cycle: {}", fmt::join(chain, " like "));
    const bool sized = merged.find("micro_batch") != nullptr || merged.find("micro_tokens") != nullptr;
    for (const Entry& inherited : other->entries) {
      const std::string& key = inherited.key;
      const bool wanted =
          key != "like" && find_key(placement_keys(), key) != nullptr && applies_to(key, type);
      if (wanted && merged.find(key) == nullptr && !(sized && key.starts_with("micro_")))
        merged.entries.push_back(inherited);
    }
    like = other->find("like");
  }
  return merged;
}

Execution default_execution(RpcType type, std::optional<Backend> backend) {
  Execution execution;
  execution.backend = backend.value_or(type == RpcType::generate ? Backend::vllm : Backend::megatron);
  execution.zero = execution.backend == Backend::fsdp ? 3 : 1;
  return execution;
}

Execution read_execution(const Field& entry, RpcType type, MeshParser* meshes) {
  Execution execution = default_execution(type);
  Execution unused;
  for (const Field& field : entry.entries()) {
    const Key<Execution>* key = find_key(placement_keys(), field.key());
    if (key == nullptr) {
      field.unknown_key(names_in(placement_keys()));
    } else if (key->read) {
      field.attempt([&] { key->read(field, applies_to(field.key(), type) ? execution : unused); });
    }
  }
  require_keys(entry, {"mesh"});
  if (const auto mesh = entry.find("mesh"); mesh && meshes != nullptr)
    mesh->attempt([&] { execution.mesh = read_mesh(*mesh, *meshes); });
  const auto written = [&](std::string_view key) { return entry.has(key) && applies_to(key, type); };
  if (written("micro_batch") && written("micro_tokens")) {
    entry.at({"micro_tokens"}).error("a micro-batch is sized by micro_batch or by micro_tokens; remove one");
  }
  if (execution.draft_tokens > 0) require_keys(entry, {"draft_acceptance"}, "with draft_tokens");
  if (!written("zero")) execution.zero = default_execution(type, execution.backend).zero;
  if (!written("etp")) execution.etp = execution.tp;
  if (!written("max_batched_tokens"))
    execution.max_batched_tokens = std::max(execution.max_batched_tokens, execution.max_sequences);
  if (!written("dp")) {
    execution.dp = static_cast<int>(std::max<std::int64_t>(
        1, execution.mesh.size() / (std::int64_t{execution.tp} * execution.cp * execution.pp)));
  }
  return execution;
}

Node write_execution(const Execution& execution, const Rpc& rpc) {
  Execution filled = execution;
  filled.shard_size = execution.shard_ranks();
  if (rpc.type != RpcType::train) {
    // These come through `like`, and mean nothing without a backward pass.
    filled.recompute = {};
    filled.gradient_precision = StatePrecision::fp32;
    filled.activation_offload = false;
    filled.dp_overlap.reset();
    filled.deferred_reduction.reset();
    filled.cpu_optimizer &= execution.backend == Backend::fsdp;
  }
  if (filled.max_model_len == 0) filled.max_model_len = rpc.workload.longest_sequence();
  Node node = write_keys(placement_keys(), filled);
  if (execution.micro_tokens > 0) node.erase("micro_batch");
  if (execution.draft_tokens == 0) node.erase("draft_acceptance");
  std::erase_if(node.entries, [&](const Entry& entry) {
    return !applies_to(entry.key, rpc.type) || (execution.cost && only_for_estimates(entry.key));
  });
  return node;
}

Node setting_of(const Execution& execution, std::string_view key) {
  const Key<Execution>* found = find_key(placement_keys(), key);
  return found != nullptr && found->write ? found->write(execution) : Node();
}

Execution with_setting_of(const Execution& source, std::string_view key, const Execution& execution,
                          RpcType type) {
  Node entry = write_keys(placement_keys(), execution);
  entry.erase(key);
  if (Node value = setting_of(source, key); !value.is_null()) entry.set(key, std::move(value));
  // The two keys that size a micro-batch exclude each other, so they go together.
  const Execution& sized = key.starts_with("micro_") ? source : execution;
  entry.erase("micro_batch");
  entry.erase("micro_tokens");
  const std::string_view unit = sized.micro_tokens > 0 ? "micro_tokens" : "micro_batch";
  entry.set(unit, setting_of(sized, unit));
  Diagnostics unheard;
  Execution changed = read_execution(Field(entry, unheard), type, nullptr);
  changed.mesh = key == "mesh" ? source.mesh : execution.mesh;
  return changed;
}

}  // namespace sim
