// See ModelConfig in configs/trainer.py.
#include "scenarios/frameworks/prime_rl/job.h"

namespace sim::prime_rl {
namespace {

std::string model_key(std::string_view name) { return fmt::format("trainer.model.{}", name); }

/// 0.7 turned on recomputation, both offloads, compilation, ep and the sliced head by default.
bool saves_by_default(const ImportedParts& job) { return job.release >= Release{0, 7}; }

void calibrate(const ImportedParts& job, std::string_view constant, int value) {
  set_at(job.draft.section("calibration"), {"prime-rl", constant}, Node::integer(value));
}

/// Gives whether the key has the second of its two values.
bool chooses(Settings& s, const std::string& key, std::string_view usual, std::string_view other) {
  const std::string value = s.text(key, usual);
  if (value != usual && value != other)
    throw s.error_at(key, fmt::format("expected {} or {}, not {}", usual, other, in_quotes(value)));
  return value == other;
}

/// See trainer/parallel_dims.py.
void add_trainer_grid(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const Deployment& deployment = job.deployment;
  const int devices = deployment.trainer_devices;
  int replicas = s.count(model_key("dp_replicate"), 1);
  if (const int island = deployment.spans_nodes ? s.count("deployment.nodes_per_fsdp_group", 0) : 0;
      island > 0) {
    const int nodes = devices / deployment.devices_per_node;
    job.refuse_if(nodes % island != 0, "nodes_per_fsdp_group must divide num_train_nodes");
    replicas = std::max(1, nodes / island);
  }
  const int shards = std::max(1, devices / replicas);
  const int cp = s.count(model_key("cp"), 1);
  const bool is_automatic = s.text(model_key("ep"), saves_by_default(job) ? "auto" : "1") == "auto";
  const bool is_custom = s.text(model_key("impl")) != "hf";
  int ep = is_automatic ? (is_custom ? std::min(shards, 8) : 1) : s.count(model_key("ep"), 1);
  if (job.actor.experts == 0) ep = 1;
  job.refuse_if(devices % (std::int64_t{replicas} * cp) != 0,
                "dp_replicate x cp must divide the trainer's devices");
  job.refuse_if(ep > 1 && (ep % cp != 0 || shards % ep != 0),
                "ep must be a multiple of cp, and divide the devices that share the shards");
  job.refuse_if(!is_custom && (ep > 1 || (cp > 1 && job.release >= kNewestKeys)),
                "cp and ep exclude impl = hf");
  set_unless(entry, "cp", cp, 1);
  if (chooses(s, model_key("cp_style"), "ring", "ulysses") && cp > 1)
    entry.set("cp_mode", Node::text("ulysses"));
  set_unless(entry, "ep", ep, 1);
  set_unless(entry, "shard_size", shards, devices);
  if (!s.flag(model_key("reshard_after_forward"), true)) entry.set("zero", Node::integer(2));
  if (chooses(s, model_key("ep_comm_backend"), "torch", "deepep")) calibrate(job, "dispatches_by_domain", 1);
}

Node recomputed_parts(const ImportedParts& job) {
  const std::string key = model_key("ac.targets");
  std::string targets = job.settings.text(key, "norm");
  std::erase_if(targets, [](char c) { return std::string_view("[]\"' ").find(c) != std::string_view::npos; });
  Node parts = Node::list();
  for (const std::string_view target : split(targets, ',')) {
    if (target == "norm" || target == "mlp" || target == "routed_experts") {
      parts.items.push_back(Node::text(target == "routed_experts" ? "moe" : target));
    } else {
      job.draft.list_as_not_modelled(key, std::string(target));
    }
  }
  return parts;
}

/// Offloading the activations turns recomputation on again: see ac_offloading_requires_ac.
void add_recomputation(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const bool offloads = is_enabled(s, model_key("ac_offloading"), saves_by_default(job));
  if (!is_enabled(s, model_key("ac"), saves_by_default(job)) && !offloads) return;
  const int interval = s.count(model_key("ac.freq"), 1);
  if (chooses(s, model_key("ac.mode"), "full", "selective")) {
    if (Node parts = recomputed_parts(job); !parts.items.empty()) entry.set("recompute", std::move(parts));
    if (interval > 1) job.draft.list_as_not_modelled(model_key("ac.freq"), std::to_string(interval));
  } else {
    s.raw(model_key("ac.targets"));
    entry.set("recompute", interval == 1 ? Node::text("full")
                                         : Node::integer(divide_rounding_up(job.actor.layers, interval)));
  }
  if (offloads) entry.set("activation_offload", Node::boolean(true));
}

void add_optimizer(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const bool parks_state = s.flag(model_key("optim_cpu_offload"), saves_by_default(job));
  const bool streams_shards = s.flag(model_key("fsdp_cpu_offload"), false);
  const bool steps_on_host = is_enabled(s, model_key("full_offload"), false);
  const std::string type = s.text("trainer.optim.type", "adamw");
  job.refuse_if((parks_state && (streams_shards || steps_on_host)) || (streams_shards && steps_on_host),
                "optim_cpu_offload, fsdp_cpu_offload and full_offload exclude each other");
  job.refuse_if(type == "muon" && streams_shards, "Muon excludes fsdp_cpu_offload");
  job.refuse_if(steps_on_host && type != "adamw" && type != "sign_sgd",
                "full_offload needs adamw or sign_sgd");
  if (type != "adamw") job.draft.note(fmt::format("the optimizer {} is taken to cost what AdamW does", type));
  if (streams_shards || steps_on_host) {
    entry.set("cpu_optimizer", Node::boolean(true));
  } else if (parks_state) {
    entry.set("offload", Node::list({Node::text("optimizer")}));
    if (job.actor.lora_rank == 0)
      job.draft.note(
          "the optimizer's state counts throughout training, though prime-rl loads it only to step");
  }
  if (steps_on_host)
    job.draft.note(
        "full_offload is taken for fsdp_cpu_offload, though it keeps 16-bit shards on the devices");
  if (chooses(s, model_key("optimization_dtype"), "float32", "bfloat16"))
    entry.set("master_precision", Node::text("bf16"));
  if (chooses(s, model_key("reduce_dtype"), "float32", "bfloat16"))
    entry.set("gradient_precision", Node::text("bf16"));
}

void add_kernels(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const std::string slice = model_key("fused_lm_head_token_chunk_size");
  const int usual_slice = job.release >= kNewestKeys ? 8192 : (saves_by_default(job) ? 1024 : 0);
  set_unless(entry, "logits_chunk", s.text(slice) == "disabled" ? 0 : s.count(slice, usual_slice), 0);
  if (is_enabled(s, model_key("quantization"), false)) entry.set("precision", Node::text("fp8"));
  // `auto` takes the kernel that is written for the device.
  const std::string kernel =
      s.text(model_key("attn"), job.release >= Release{0, 8} ? "auto" : "flash_attention_2");
  if (kernel != "flash_attention_2") calibrate(job, "fsdp_uses_flash2", 0);
  const bool compiles = is_enabled(s, model_key("compile"), saves_by_default(job));
  if (compiles && !saves_by_default(job)) calibrate(job, "unfused_layers", 0);
  if (!compiles && saves_by_default(job)) job.draft.list_as_not_modelled(model_key("compile"), "None");
  const std::string allocator =
      s.first_of({"trainer.env_vars.PYTORCH_CUDA_ALLOC_CONF", "env_vars.PYTORCH_CUDA_ALLOC_CONF"});
  if (s.has(allocator) && !mentions(s.text(allocator), {"expandable_segments:True"}))
    entry.set("expandable_segments", Node::boolean(false));
}

}  // namespace

Node import_trainer(const ImportedParts& job) {
  Node entry = Node::map({{"mesh", range_node(job.deployment.engine_devices, job.deployment.trainer_devices)},
                          {"backend", Node::text("fsdp")}});
  add_trainer_grid(job, entry);
  entry.set("micro_tokens", Node::integer(job.packed_tokens));
  add_recomputation(job, entry);
  add_optimizer(job, entry);
  add_kernels(job, entry);
  return entry;
}

}  // namespace sim::prime_rl
