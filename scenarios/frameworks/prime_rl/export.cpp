// The flags go on top of a config of the user's, so even a default is written.
#include "scenarios/frameworks/common/export.h"

#include "scenarios/frameworks/prime_rl/input.h"
#include "scenarios/frameworks/prime_rl/prime_rl.h"

namespace sim::prime_rl {
namespace {

void add_choice(Overrides& out, std::string_view name, bool is_on) {
  out.add_switch(fmt::format("{}{}", is_on ? "" : "no-", name));
}

bool spans_nodes(const Scenario& scenario) { return scenario.cluster.nodes() > 1; }

void add_deployment(const Scenario& scenario, const Roles& roles, Overrides& out) {
  const Execution& engine = *roles.generate->placement;
  const int trainers = roles.train->placement->mesh.size();
  const int node = scenario.cluster.pools.front().devices_per_node;
  if (spans_nodes(scenario)) out.add_flag("deployment.type", "multi_node");
  out.add_flag("deployment.gpus-per-node", node);
  if (!spans_nodes(scenario)) {
    out.add_flag("deployment.num-train-gpus", trainers);
    out.add_flag("deployment.num-infer-gpus", engine.mesh.size());
    return;
  }
  const int nodes_of_a_replica = std::max(1, engine.tp / node);
  out.add_flag("deployment.num-train-nodes", trainers / node);
  out.add_flag("deployment.num-infer-nodes", nodes_of_a_replica);
  out.add_flag("deployment.num-infer-replicas", engine.mesh.size() / node / nodes_of_a_replica);
  out.add_flag("deployment.nodes-per-fsdp-group", "None");
  out.add_switch("slurm");
  out.remarks.emplace_back("Several nodes need Slurm; give its partition under [slurm].");
}

void add_engines(const Scenario& scenario, const Rpc& rpc, Overrides& out) {
  const Execution& e = *rpc.placement;
  const auto add = [&](std::string_view name, const auto& value) {
    out.add_flag(fmt::format("inference.vllm.{}", name), value);
  };
  const bool has_experts = scenario.shape_of(rpc).experts > 0;
  const int ranks = has_experts ? e.schedulers() : 1;
  const int served =
      spans_nodes(scenario) ? std::max(e.tp, scenario.cluster.pools.front().devices_per_node) : e.mesh.size();
  add("tensor-parallel-size", e.tp / ranks);
  add("data-parallel-size", served / (e.tp / ranks));
  add_choice(out, "inference.vllm.enable-expert-parallel", has_experts && e.ep > 1);
  add("gpu-memory-utilization", e.memory_fraction);
  add("max-model-len", std::max(e.max_model_len, rpc.workload.longest_sequence()));
  add("max-num-seqs", divide_rounding_up(e.max_sequences, ranks));
  add("max-num-batched-tokens", divide_rounding_up(e.max_batched_tokens, ranks));
  add("quantization", e.precision == Precision::fp8 ? "fp8" : "None");
  add("dtype", e.precision == Precision::fp16 ? "float16" : "auto");
  add("kv-cache-dtype", e.kv_precision == Precision::fp8 ? "fp8" : "auto");
  add_choice(out, "inference.vllm.enforce-eager", !e.cuda_graph);
  add_choice(out, "inference.vllm.enable-prefix-caching", e.prefix_cache);
  if (e.largest_graph > 0) add("max-cudagraph-capture-size", divide_rounding_up(e.largest_graph, ranks));
  if (e.async_scheduling) add("async-scheduling", *e.async_scheduling);
}

/// Gives the tokens to which micro-batches are packed.
std::int64_t packed_tokens(const Rpc& train) {
  const Execution& e = *train.placement;
  return e.micro_tokens > 0 ? e.micro_tokens
                            : std::int64_t{e.micro_batch} * train.workload.longest_sequence();
}

void add_episodes(const Roles& roles, Overrides& out) {
  const Workload& workload = roles.generate->workload;
  if (workload.filtered > 0)
    out.warnings.emplace_back("prime-rl has no key for filtered; give each source a curriculum with a gate");
  if (workload.turns.max == 1)
    return out.add_flag("orchestrator.train.sampling.max-completion-tokens",
                        workload.response_length.value().max);
  const std::string agent = "orchestrator.train.source.0.env.agent.";
  out.add_flag(agent + "max-turns", workload.turns.max);
  out.add_flag(agent + "max-output-tokens", workload.response_length.value().max);
  const int longest = workload.longest_sequence();
  // The sequence's own limit will do if it has no room for one more token in each turn.
  if (std::min<std::int64_t>(packed_tokens(*roles.train), roles.generate->placement->max_model_len) >=
      longest + workload.turns.max)
    out.add_flag(agent + "max-total-tokens", longest);
  out.remarks.emplace_back(
      "The limits of an episode are those of the first source's `agent`; repeat them for others.");
  if (workload.tool_concurrency)
    out.warnings.emplace_back("prime-rl has no key for tool_concurrency; limit the tools in the environment");
}

void add_admission(const Rpc& generate, Overrides& out) {
  const Workload& workload = generate.workload;
  const std::int64_t batch = std::int64_t{workload.prompts} * workload.samples_per_prompt;
  out.add_flag("orchestrator.batch-size", batch);
  out.add_flag("orchestrator.group-size", workload.samples_per_prompt);
  const Stream stream =
      generate.stream.value_or(Stream{.ahead = generate.staleness, .max_age = generate.staleness});
  if (!generate.stream)
    out.warnings.emplace_back("prime-rl always runs a stream, whose step may differ widely; plan with one");
  // With ahead: 0, nothing older than the trainer's own weights is trained.
  out.add_flag("orchestrator.max-off-policy-steps",
               stream.ahead == 0 ? 0 : stream.max_age.value_or(kVersionsOutOfReach));
  const std::int64_t in_flight =
      generate.stream ? most_groups_in_flight(generate) * workload.samples_per_prompt : batch;
  out.add_flag("orchestrator.concurrency.max-inflight", in_flight);
  out.add_flag("orchestrator.concurrency.initial-inflight", "None");
}

/// Offloaded activations need some recomputation, so a plan without any gets that of the norms.
void add_activations(const Execution& e, int layers, Overrides& out) {
  add_choice(out, "trainer.model.ac-offloading", e.activation_offload);
  if (e.recompute == Recompute() && !e.activation_offload) return out.add_switch("no-trainer.model.ac");
  const int whole = std::min(e.recompute.whole_layers, layers);
  out.add_flag("trainer.model.ac.mode", whole > 0 ? "full" : "selective");
  out.add_flag("trainer.model.ac.freq", whole > 0 ? recompute_interval(layers, whole) : 1);
  if (whole > 0) return;
  std::vector<std::string_view> targets;
  if (e.recompute.parts.contains(LayerPart::mlp)) targets.emplace_back("mlp");
  if (e.recompute.parts.contains(LayerPart::moe)) targets.emplace_back("routed_experts");
  if (e.recompute.parts.contains(LayerPart::norm) || targets.empty()) targets.emplace_back("norm");
  out.add_flag("trainer.model.ac.targets", fmt::format(R"(["{}"])", fmt::join(targets, R"(", ")")));
}

void add_trainer(const Scenario& scenario, const Rpc& rpc, Overrides& out) {
  const Execution& e = *rpc.placement;
  const ModelShape& shape = scenario.shape_of(rpc);
  const Constants constants = constants_under(scenario, rpc);
  const auto add = [&](std::string_view name, const auto& value) {
    out.add_flag(fmt::format("trainer.model.{}", name), value);
  };
  const auto dtype = [](StatePrecision precision) {
    return precision == StatePrecision::bf16 ? "bfloat16" : "float32";
  };
  // A config may give the length to all components or to each, and they must agree.
  for (const std::string_view prefix : {"", "orchestrator.", "trainer.model."})
    out.add_flag(fmt::format("{}seq-len", prefix), packed_tokens(rpc));
  const int ep = shape.experts > 0 ? e.ep : 1;
  add("dp-replicate", e.mesh.size() / e.shard_ranks());
  add("cp", e.cp);
  add("cp-style", name_of(e.cp_mode));
  add("ep", ep);
  add("ep-comm-backend", ep > 1 && constants.dispatches_by_domain ? "deepep" : "torch");
  add_choice(out, "trainer.model.reshard-after-forward", e.zero == 3);
  add_activations(e, shape.layers, out);
  add_choice(out, "trainer.model.optim-cpu-offload",
             e.offload.contains(ModelState::optimizer) && !e.cpu_optimizer);
  add_choice(out, "trainer.model.fsdp-cpu-offload", e.cpu_optimizer);
  add("full-offload", "None");
  add("optimization-dtype", dtype(e.master_precision));
  add("reduce-dtype", dtype(e.gradient_precision));
  add("fused-lm-head-token-chunk-size", e.logits_chunk > 0 ? std::to_string(e.logits_chunk) : "disabled");
  add("attn", constants.fsdp_uses_flash2 ? "flash_attention_2" : "auto");
  e.precision == Precision::fp8 ? add("quantization.type", "fp8") : add("quantization", "None");
  shape.lora_rank > 0 ? add("lora.rank", shape.lora_rank) : add("lora", "None");
  out.add_flag("weight-broadcast.type", shape.lora_rank > 0 ? "filesystem" : "nccl");
  if (e.expandable_segments == false)
    out.add_flag("trainer.env-vars", R"({"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:False"})");
  if (rpc.workload.minibatches > 1)
    out.warnings.push_back(fmt::format("prime-rl takes one optimizer step for a batch, where the plan has {}",
                                       rpc.workload.minibatches));
  if (shape.vision && !shape.vision->frozen && shape.lora_rank == 0)
    out.warnings.emplace_back(
        "prime-rl trains the vision tower only with freeze_vision_encoder = false in [model.vlm]");
  out.freezes_vision = true;
}

}  // namespace

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  out.add_flag("model.name", out.plain_path_of(*roles.train));
  add_deployment(scenario, roles, out);
  add_admission(*roles.generate, out);
  add_episodes(roles, out);
  add_engines(scenario, *roles.generate, out);
  add_trainer(scenario, *roles.train, out);
  out.remarks.emplace_back(
      "Run it with `@ FILE`, a config that names the environments. These keys are newer than 0.8.0.");
  return "uv run rl";
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  return import_job(written.script(), options);
}

/// No flag removes a key, so those of the file must be ones that the plan's may stand beside.
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out) {
  JobInput own = read_input(launch_file, options);
  if (own.older_release)
    throw BadValue("this config has the keys of prime-rl {}, and an export only newer ones",
                   release_text(*own.older_release));
  if (own.settings.has(spans_nodes(scenario) ? "deployment.num_train_gpus" : "deployment.num_train_nodes") ||
      (spans_nodes(scenario) && own.settings.has("deployment.num_infer_gpus")))
    throw BadValue("the plan needs another type of [deployment] than this config has; remove that table");
  return out.words;
}

}  // namespace sim::prime_rl
