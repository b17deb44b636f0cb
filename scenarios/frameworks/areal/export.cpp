#include "scenarios/frameworks/common/export.h"

#include "scenarios/frameworks/areal/allocation.h"
#include "scenarios/frameworks/areal/areal.h"
#include "scenarios/frameworks/common/megatron.h"
#include "sim/base/document/source.h"

namespace sim::areal {
namespace {

void add_admission(const Rpc& rpc, Overrides& out) {
  const Workload& workload = rpc.workload;
  out.add("rollout.", "consumer_batch_size", workload.prompts);
  if (!rpc.stream) {
    const Execution& e = *rpc.placement;
    out.add("rollout.", "max_head_offpolicyness", rpc.staleness);
    if (rpc.staleness > 0)
      out.warnings.push_back(
          fmt::format("areal runs staleness as a stream, whose step may differ widely; plan with stream: "
                      "{{ahead: {}}} in its place",
                      rpc.staleness));
    // A batch job starts all its prompts at once, and the engines' own limit queues them.
    out.add("rollout.", "max_concurrent_rollouts",
            std::max<std::int64_t>(workload.prompts, divide_rounding_up(std::int64_t{e.max_sequences} * e.dp,
                                                                        workload.samples_per_prompt)));
    return;
  }
  const Stream& stream = *rpc.stream;
  out.add("rollout.", "max_head_offpolicyness", std::llround(stream.ahead.value_or(kVersionsOutOfReach)));
  out.add(
      "rollout.", "max_concurrent_rollouts",
      stream.concurrency ? *stream.concurrency / workload.samples_per_prompt : most_groups_in_flight(rpc));
}

void warn_of_what_is_code(const Workload& workload, Overrides& out) {
  if (workload.turns.max > 1)
    out.warnings.emplace_back("areal has no key for turns or tools; your script's workflow must make them");
  if (workload.filtered > 0)
    out.warnings.emplace_back("areal has no key for filtered; your script must pass a dynamic_filter_fn");
}

void add_generation(const Rpc& rpc, const ModelShape& shape, Overrides& out) {
  const Execution& e = *rpc.placement;
  const Workload workload = rpc.workload.flattened();
  out.add("train_dataset.", "batch_size", workload.prompts);
  out.add("train_dataset.", "max_length", std::max(1, workload.prompt_length.value().max));
  out.add("gconfig.", "n_samples", workload.samples_per_prompt);
  out.add("gconfig.", "max_new_tokens", workload.response_length.value().max);
  out.add("gconfig.", "max_tokens",
          std::max(1, workload.prompt_length.value().max) + workload.response_length.value().max);
  add_admission(rpc, out);
  warn_of_what_is_code(workload, out);
  if (e.backend == Backend::vllm) {
    out.add("vllm.", "gpu_memory_utilization", e.memory_fraction);
    out.add("vllm.", "max_num_seqs", e.max_sequences);
    out.add("vllm.", "max_model_len", std::max(e.max_model_len, workload.longest_sequence()));
    out.add("vllm.", "enforce_eager", !e.cuda_graph);
    out.add("vllm.", "no_enable_prefix_caching", !e.prefix_cache);
    return;
  }
  out.add("sglang.", "mem_fraction_static", e.memory_fraction);
  out.add("sglang.", "max_running_requests", e.max_sequences);
  out.add("sglang.", "max_prefill_tokens", e.max_batched_tokens);
  out.add("sglang.", "chunked_prefill_size", -1);
  out.add("sglang.", "disable_cuda_graph", !e.cuda_graph);
  out.add("sglang.", "cuda_graph_max_bs", e.largest_graph > 0 ? std::to_string(e.largest_graph) : "null");
  out.add("sglang.", "cuda_graph_bs", "null");
  out.add("sglang.", "disable_radix_cache", !e.prefix_cache);
  // SGLang refuses a request that would fill its context.
  out.add("sglang.", "context_length", std::max(e.max_model_len, workload.longest_sequence() + 1));
  out.add("sglang.", "ep_size", shape.experts > 0 ? e.ep : 1);
  out.add("sglang.", "kv_cache_dtype", e.kv_precision == Precision::fp8 ? "fp8_e4m3" : "auto");
  out.add("sglang.", "enable_dp_attention", e.attention_dp);
  out.add("sglang.", "dp_size", e.schedulers());
}

/// n_mbs is the least number of micro-batches in a call, and a pass that infers gets the whole batch in one.
/// So a count also needs a budget, which holds so many of the longest sequences.
void add_micro_batch(const std::string& prefix, const Rpc& rpc, Overrides& out) {
  const Execution& e = *rpc.placement;
  const std::int64_t share =
      rpc.workload.sequences() / (rpc.type == RpcType::train ? rpc.workload.minibatches : 1) / e.dp;
  const bool has_a_budget = e.micro_tokens > 0;
  out.add(prefix, "mb_spec.max_tokens_per_mb",
          has_a_budget ? e.micro_tokens : std::int64_t{e.micro_batch} * rpc.workload.longest_sequence());
  out.add(prefix, "mb_spec.n_mbs", has_a_budget ? 1 : divide_rounding_up(share, e.micro_batch));
}

/// The overrides go on top of a config of the user's, so even a default is written.
void add_worker(const std::string& role, const Rpc& rpc, const PassBehaviour& behaviour, Overrides& out) {
  const std::string prefix = role + '.';
  const Execution& e = *rpc.placement;
  const bool is_fsdp = e.backend == Backend::fsdp;
  const bool trains = rpc.type == RpcType::train;
  out.add(prefix, "path", out.path_of(rpc));
  // The config may have no such section.
  for (const std::string_view name : {"experiment_name", "trial_name"}) {
    if (role != "actor") out.add(prefix, name, fmt::format("${{{}}}", name));
  }
  add_micro_batch(prefix, rpc, out);
  out.add(prefix, "offload", trains ? e.offload == kOffloadAll : e.offload.contains(ModelState::weights));
  if (is_fsdp) {
    out.add(prefix, "optimizer_dtype", e.master_precision == StatePrecision::bf16 ? "bfloat16" : "float32");
    out.add(prefix, "fsdp.offload_params", e.cpu_optimizer);
  } else {
    out.add(prefix, "megatron.virtual_pipeline_parallel_size", e.vpp);
    const bool is_fp8 = e.precision == Precision::fp8;
    out.add(prefix, is_fp8 ? "megatron.fp8_config.mode" : "megatron.fp8_config", is_fp8 ? "hybrid" : "null");
    if (is_fp8) out.remarks.push_back(fmt::format("In fp8, {}path must be an fp8 checkpoint.", prefix));
  }
  if (behaviour.expandable_segments) {
    out.add(prefix, kAllocatorKey, "expandable_segments:True");
    out.remarks.push_back(fmt::format("The config must give {}scheduling_spec.", prefix));
  }
  if (!trains) return;
  out.add(prefix, "ppo_n_minibatches", rpc.workload.minibatches);
  out.add(prefix, "gradient_checkpointing", e.recompute != Recompute());
  const bool has_32_bit_gradients = e.gradient_precision == StatePrecision::fp32;
  if (is_fsdp) return out.add(prefix, "grad_reduce_dtype", has_32_bit_gradients ? "float32" : "bfloat16");
  out.add(prefix, "megatron.ddp.grad_reduce_in_fp32", has_32_bit_gradients);
  out.add(prefix, "megatron.ddp.use_distributed_optimizer", e.zero > 0);
  out.add(prefix, "megatron.ddp.overlap_grad_reduce", behaviour.overlaps_dp);
  for (const auto& [key, value] : megatron_recompute_settings(e.recompute))
    out.add(prefix + "megatron.", key, value);
  // Megatron refuses this beside selective recomputation, and AReaL sets it by default.
  if (e.recompute.whole_layers == 0 && !e.recompute.parts.empty())
    out.add(prefix, "megatron.recompute_num_layers", "null");
}

/// A role can join only one that has started, and they start in this order: see trainer/rl_trainer.py.
void add_engines(const Scenario& scenario, const Roles& roles, Overrides& out) {
  std::vector<std::pair<std::string, const Rpc*>> engines{{"actor", roles.train},
                                                          {"critic", roles.train_critic},
                                                          {"ref", roles.ref_log_prob},
                                                          {"rollout", roles.generate}};
  std::erase_if(engines, [](const auto& engine) { return engine.second == nullptr; });
  for (const auto& [role, rpc] : engines) {
    const Mesh& mesh = rpc->placement->mesh;
    const auto first = std::find_if(engines.begin(), engines.end(),
                                    [&](const auto& other) { return other.second->placement->mesh == mesh; });
    out.add(role, ".backend", fmt::format("'{}'", allocation_text(*rpc->placement)));
    out.add(role, ".scheduling_strategy.type", first->first == role ? "separation" : "colocation");
    if (first->first != role) out.add(role, ".scheduling_strategy.target", first->first);
    role == "rollout" ? add_generation(*rpc, scenario.shape_of(*rpc), out)
                      : add_worker(role, *rpc, pass_behaviour_of(scenario, *rpc), out);
  }
}

/// See _validate_cfg in trainer/rl_trainer.py. FSDP hands over its adapters only through the file system.
void add_sync(const Scenario& scenario, const Roles& roles, Overrides& out) {
  const Execution& actor = *roles.train->placement;
  const Execution& engine = *roles.generate->placement;
  const bool colocates = is_colocated(scenario);
  const bool wants_awex = colocates && !constants_under(scenario, *roles.train).colocated_sync_uses_files;
  const bool has_awex = wants_awex && actor.backend == Backend::megatron && engine.backend == Backend::sglang;
  const bool has_adapters = scenario.shape_of(*roles.train).lora_rank > 0;
  const bool uses_files = colocates || (has_adapters && actor.backend == Backend::fsdp);
  out.add("actor.", "weight_update_mode", has_awex ? "awex" : (uses_files ? "disk" : "xccl"));
  if (wants_awex && !has_awex)
    out.warnings.emplace_back(
        "areal has awex only for Megatron with SGLang, so this sync goes through the file system");
  const auto offloads = [](const Rpc* rpc) {
    return rpc != nullptr && rpc->type != RpcType::generate &&
           rpc->placement->offload.contains(ModelState::weights);
  };
  if (colocates || std::ranges::any_of(roles.all(), offloads)) out.add("", "enable_offload", true);
  if (colocates)
    out.add("", engine.backend == Backend::sglang ? "sglang.enable_memory_saver" : "vllm.enable_sleep_mode",
            true);
  // See create_workers in infra/scheduler/.
  const int devices = engine.tp * engine.pp;
  if (devices == 1 || !shares_devices(scenario, *roles.generate)) return;
  out.remarks.emplace_back("An engine on several shared devices needs scheduler.type=ray or slurm.");
  if (devices > scenario.cluster.pool_of(engine.mesh.first_device()).devices_per_node)
    out.remarks.emplace_back("Ray's scheduler refuses such an engine across nodes.");
}

/// See examples/math/gsm8k_grpo_lora.yaml, and gsm8k_grpo_megatron_lora.yaml beside it.
void add_adapters(const Scenario& scenario, const Roles& roles, Overrides& out) {
  const int rank = scenario.shape_of(*roles.train).lora_rank;
  const std::string engine = fmt::format("{}.", name_of(roles.generate->placement->backend));
  out.add("actor.", "use_lora", rank > 0);
  out.add("rollout.", "use_lora", rank > 0);
  out.add(engine, "enable_lora", rank > 0);
  if (rank == 0) return;
  out.add("actor.", "lora_rank", rank);
  out.add(engine, "max_lora_rank", rank);
  if (roles.train->placement->backend == Backend::megatron)
    out.add("actor.", "megatron.bridge_type", "megatron-bridge");
  if (roles.ref_log_prob != nullptr && roles.ref_log_prob->model == roles.train->model)
    out.warnings.emplace_back(
        "areal loads a second model for the reference, whose memory the plan does not count");
}

}  // namespace

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  out.add("cluster.", "n_nodes", scenario.cluster.nodes());
  out.add("cluster.", "n_gpus_per_node", scenario.cluster.pools.front().devices_per_node);
  add_engines(scenario, roles, out);
  add_sync(scenario, roles, out);
  add_adapters(scenario, roles, out);
  out.add("actor.", "recompute_logprob", roles.old_log_prob != nullptr);
  roles.old_log_prob != nullptr ? out.add("actor.", "prox_logp_method", "recompute")
                                : out.add("actor.", "use_decoupled_loss", false);
  out.add("actor.", "kl_ctl", roles.ref_log_prob != nullptr ? kUsualKlCoefficient : 0);
  if (roles.ref_log_prob != nullptr)
    out.remarks.emplace_back(
        "AReaL builds the reference only if actor.kl_ctl is above 0. This is its default; give your own.");
  if (roles.train_critic != nullptr) {
    out.add("critic.", "is_critic", true);
    out.remarks.emplace_back("The config must give critic.optimizer.");
  } else {
    out.add("", "critic", "null");
  }
  // Whether or not the user's config has the key.
  for (std::string& word : out.words) word.insert(0, "++");
  return R"(python3 "${TRAINING_SCRIPT:?}" --config "${CONFIG:?}")";
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  ImportOptions with_words = options;
  with_words.appended = written.words;
  return import_job(decode_source("the export", "{}"), with_words);
}

/// The whole export already sets every key that could be in the plan's way.
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& /*launch_file*/,
                                         const ImportOptions& /*options*/, const Scenario& /*scenario*/,
                                         Overrides& out) {
  return out.words;
}

}  // namespace sim::areal
