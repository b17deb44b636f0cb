// The settings of the models that run on a trainer's backend.
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/verl/export_parts.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

/// A pass that must be in the mode of its model's training takes that RPC's size, if its own is in the other
/// mode.
const Execution& sized_like(const Execution& trainer, const Rpc* pass) {
  return pass != nullptr && (pass->placement->micro_tokens > 0) == (trainer.micro_tokens > 0)
             ? *pass->placement
             : trainer;
}

PassBehaviour behaviour(const PlanToExport& plan, const Rpc& rpc) {
  return pass_behaviour_of(plan.scenario, rpc);
}

void add_batch(const PlanToExport& plan, std::string_view prefix, const Workload& workload) {
  const int batch =
      workload.prompts * (minibatch_counts_sequences(plan.release, prefix != kActor, plan.is_megatron)
                              ? workload.samples_per_prompt
                              : 1);
  plan.out.add(prefix, "ppo_mini_batch_size", batch / workload.minibatches);
  if (workload.epochs != 1 || prefix != kActor) plan.out.add(prefix, "ppo_epochs", workload.epochs);
}

void add_micro_batch(const PlanToExport& plan, std::string_view prefix,
                     const std::array<std::string_view, 3>& keys, const Execution& e) {
  if (!keys[0].empty()) plan.out.add(prefix, keys[0], e.micro_tokens > 0);
  plan.out.add(prefix, keys[e.micro_tokens > 0 ? 1 : 2],
               e.micro_tokens > 0 ? divide_rounding_up(e.micro_tokens, e.cp) : e.micro_batch);
}

void add_training_size(const PlanToExport& plan, std::string_view prefix, const Execution& e) {
  add_micro_batch(plan, prefix,
                  {"use_dynamic_bsz", "ppo_max_token_len_per_gpu", "ppo_micro_batch_size_per_gpu"}, e);
}

void add_scoring_size(const PlanToExport& plan, std::string_view prefix, const Execution& e) {
  add_micro_batch(
      plan, prefix,
      {"log_prob_use_dynamic_bsz", "log_prob_max_token_len_per_gpu", "log_prob_micro_batch_size_per_gpu"}, e);
}

void add_offload(const PlanToExport& plan, std::string_view prefix, const Rpc& rpc) {
  const Execution& e = *rpc.placement;
  plan.out.add(prefix, "param_offload", e.offload.contains(ModelState::weights));
  if (rpc.type == RpcType::train)
    plan.out.add(prefix, "optimizer_offload", e.offload.contains(ModelState::optimizer));
  if (e.precision == Precision::fp16) plan.out.add(prefix, "dtype", "float16");
}

/// main_grads_dtype came in 0.9. It acts only on the precision-aware optimizer, which must be sharded.
void add_16_bit_gradients(const PlanToExport& plan, std::string_view own, const Execution& e) {
  if (plan.release < Release{0, 9} || e.zero == 0) {
    plan.out.add(fmt::format("+{}megatron.", own), "override_ddp_config.grad_reduce_in_fp32", false);
    return;
  }
  plan.out.add(own, "optim.use_precision_aware_optimizer", true);
  plan.out.add(own, "optim.main_grads_dtype", "bf16");
}

/// Only the first model creates Megatron's process groups: see workers/engine/megatron/transformer_impl.py.
void warn_unless_on_the_actors_grid(const PlanToExport& plan, const Rpc& rpc) {
  const auto grid = [&](const Execution& e) {
    const bool has_experts = plan.scenario.shape_of(rpc).experts > 0;
    return std::tuple(e.tp, e.pp, e.vpp, e.cp, has_experts ? e.ep : 0, has_experts ? e.etp : 0);
  };
  if (grid(*rpc.placement) != grid(plan.actor))
    plan.out.warnings.push_back(
        fmt::format("verl runs every Megatron model on the actor's layout, {}, where the plan has {} for {}",
                    layout_text(plan.actor), layout_text(*rpc.placement), rpc.name));
}

void add_megatron(const PlanToExport& plan, std::string_view own, const Rpc& rpc) {
  warn_unless_on_the_actors_grid(plan, rpc);
  const Execution& e = *rpc.placement;
  const ModelShape& shape = plan.scenario.shape_of(rpc);
  const std::string prefix = fmt::format("{}megatron.", own);
  plan.out.add(prefix, "tensor_model_parallel_size", e.tp);
  plan.out.add(prefix, "pipeline_model_parallel_size", e.pp);
  plan.out.add(prefix, "context_parallel_size", e.cp);
  if (e.vpp > 1 || plan.actor.vpp > 1)
    plan.out.add(prefix, "virtual_pipeline_model_parallel_size", e.vpp > 1 ? std::to_string(e.vpp) : "null");
  if (shape.experts > 0) {
    plan.out.add(prefix, "expert_model_parallel_size", e.ep);
    plan.out.add(prefix, "expert_tensor_parallel_size", e.etp);
  }
  if (!e.sequence_parallel) plan.out.add(prefix, "sequence_parallel", false);
  if (e.padded || plan.actor.padded) plan.out.add(prefix, "use_remove_padding", !e.padded);
  auto settings = megatron_stage_settings(e, shape.layers);
  // The reference would inherit the actor's split.
  if (settings.empty() && own == kReference && !megatron_stage_settings(plan.actor, shape.layers).empty())
    settings = {{"pipeline_model_parallel_layout",
                 fmt::format("'E(t*{0}|)*{1}t*{0}L'", shape.layers / e.pp / e.vpp, e.pp * e.vpp - 1)}};
  if (!plan.constants.uses_flash2(e.backend)) settings.emplace_back("attention_backend", "auto");
  if (plan.constants.dispatches_by_domain && shape.experts > 0)
    settings.insert(settings.end(), {{"moe_token_dispatcher_type", "flex"}, {"moe_enable_deepep", "True"}});
  if (rpc.type == RpcType::train) {
    for (auto& setting : megatron_recompute_settings(e.recompute)) settings.push_back(std::move(setting));
    if (e.zero == 0) plan.out.add(prefix, "use_distributed_optimizer", false);
    if (behaviour(plan, rpc).overlaps_dp)
      plan.out.add("+" + prefix, "override_ddp_config.overlap_grad_reduce", true);
    if (e.gradient_precision == StatePrecision::bf16) add_16_bit_gradients(plan, own, e);
    for (const std::string_view key : {"optimizer_cpu_offload", "use_precision_aware_optimizer"}) {
      if (e.cpu_optimizer) plan.out.add(fmt::format("+{}optim.override_optimizer_config.", own), key, true);
    }
    if (e.cpu_optimizer)
      plan.out.add(fmt::format("+{}optim.override_optimizer_config.", own), "optimizer_offload_fraction", 1);
  }
  for (const auto& [key, value] : settings)
    plan.out.add(fmt::format("++{}override_transformer_config.", prefix), key, value);
  add_offload(plan, prefix, rpc);
}

void add_fsdp(const PlanToExport& plan, std::string_view own, std::string_view section, const Rpc& rpc) {
  const Execution& e = *rpc.placement;
  const std::string prefix = fmt::format("{}{}.", own, section);
  // Other models may inherit the actor's strategy. Before 0.8 the reference can have no other.
  const bool is_fsdp2 = behaviour(plan, rpc).fsdp_version == 2;
  if ((is_fsdp2 || behaviour(plan, *plan.roles.train).fsdp_version == 2) &&
      (own != kReference || plan.release >= Release{0, 8}))
    plan.out.add(own, "strategy", is_fsdp2 ? "fsdp2" : "fsdp");
  // The key is in the config only from 0.6, though it was read before.
  if (e.master_precision == StatePrecision::bf16)
    plan.out.add(plan.release < Release{0, 6} ? "+" + prefix : prefix, "model_dtype", "bf16");
  plan.out.add(plan.release < kUnifiedWorkers ? std::string(own) : prefix, "ulysses_sequence_parallel_size",
               e.cp);
  if (e.zero == 2) plan.out.add(prefix, "reshard_after_forward", false);
  if (e.shard_ranks() < e.mesh.size()) plan.out.add(prefix, "fsdp_size", e.shard_ranks());
  if (rpc.type == RpcType::train && e.gradient_precision == StatePrecision::bf16)
    plan.out.add("+" + prefix, "mixed_precision.reduce_dtype", "bf16");
  if (rpc.type == RpcType::train && e.cpu_optimizer) plan.out.add(prefix, "offload_policy", true);
  add_offload(plan, prefix, rpc);
}

void add_tiled_mlp(const PlanToExport& plan, std::string_view prefix, const Rpc& rpc) {
  const Execution& e = *rpc.placement;
  plan.out.add(prefix, "tiled_mlp.enabled", e.mlp_chunk > 0);
  if (e.mlp_chunk > 0)
    plan.out.add(prefix, "tiled_mlp.num_shards",
                 divide_rounding_up(tokens_a_device(e, rpc.workload), e.mlp_chunk));
}

void add_trainer(const PlanToExport& plan, std::string_view own, std::string_view model,
                 std::string_view fsdp, const Rpc& rpc) {
  const Execution& e = *rpc.placement;
  plan.out.add(model, "path", plan.out.path_of(rpc));
  if (const int rank = plan.scenario.shape_of(rpc).lora_rank; rank > 0)
    plan.out.add(model, plan.is_megatron && own == kActor ? "lora.rank" : "lora_rank", rank);
  if (!plan.is_megatron || plan.release >= kUnifiedWorkers)
    plan.out.add(model, "use_remove_padding", !e.padded);
  if (!plan.is_megatron) plan.out.add(model, "enable_gradient_checkpointing", e.recompute.whole_layers > 0);
  if (!plan.is_megatron && !plan.constants.uses_flash2(e.backend))
    plan.out.add(fmt::format("+{}", model), "override_config.attn_implementation", "flash_attention_3");
  add_batch(plan, own, rpc.workload);
  add_training_size(plan, own, e);
  plan.is_megatron ? add_megatron(plan, own, rpc) : add_fsdp(plan, own, fsdp, rpc);
  if (e.activation_offload) plan.out.add(model, "enable_activation_offload", true);
  if (e.mlp_chunk > 0) add_tiled_mlp(plan, model, rpc);
}

}  // namespace

/// The fused kernel is a setting of the model, so all its passes get it if one needs it.
void add_actor(const PlanToExport& plan) {
  add_trainer(plan, kActor, kModel, "fsdp_config", *plan.roles.train);
  const auto passes = {plan.roles.train, plan.roles.old_log_prob, plan.roles.ref_log_prob};
  if (std::any_of(passes.begin(), passes.end(),
                  [](const Rpc* rpc) { return rpc != nullptr && rpc->placement->logits_chunk > 0; }))
    plan.out.add(kModel, "use_fused_kernels", true);
  // In older releases only an entropy loss asks for the entropy. That changes what is learnt, so it is left
  // out.
  if (behaviour(plan, *plan.roles.train).computes_entropy &&
      obeys_calculate_entropy(plan.release, plan.is_megatron))
    plan.out.add(kActor, "calculate_entropy", true);
  plan.out.add(kActor, "use_kl_loss", plan.roles.ref_log_prob != nullptr);
  // Under LoRA the reference goes through the call that old_log_prob makes.
  const bool is_own_reference =
      plan.roles.ref_log_prob != nullptr && plan.scenario.shape_of(*plan.roles.train).lora_rank > 0;
  add_scoring_size(plan, kRollout,
                   sized_like(plan.actor, plan.roles.old_log_prob == nullptr && is_own_reference
                                              ? plan.roles.ref_log_prob
                                              : plan.roles.old_log_prob));
}

void add_reference(const PlanToExport& plan, const Rpc& rpc) {
  const Execution& e = *rpc.placement;
  add_scoring_size(plan, kReference, e);
  // validate_config asks for this whenever the actor counts sequences.
  if (e.micro_tokens > 0 && plan.actor.micro_tokens == 0)
    plan.out.add(kReference, "log_prob_micro_batch_size_per_gpu", 1);
  if (rpc.model == plan.roles.train->model) return;
  if (plan.scenario.shape_of(*plan.roles.train).lora_rank > 0) {
    plan.out.warnings.push_back(fmt::format(
        "under LoRA verl runs {} on the actor with its adapters off, and holds no second model", rpc.name));
    return;
  }
  if (plan.out.path_of(rpc) != plan.out.path_of(*plan.roles.train)) {
    if (plan.release < kUnifiedWorkers) {
      plan.out.add(fmt::format("+{}", kReference), "model.path", plan.out.path_of(rpc));
    } else {
      plan.out.warnings.push_back(
          fmt::format("verl loads the reference from the actor's path, not from {}", plan.out.path_of(rpc)));
    }
  }
  plan.is_megatron ? add_megatron(plan, kReference, rpc) : add_fsdp(plan, kReference, "fsdp_config", rpc);
  if (e.mlp_chunk > 0 || plan.actor.mlp_chunk > 0) add_tiled_mlp(plan, fmt::format("+{}", kReference), rpc);
}

/// From 0.8 a trainer hands the critic's engine only its two budgets, so counts go into the engine's own
/// section. V1 takes both budgets from the key of inference: see _setup in trainer/ppo/v1/trainer_base.py.
void add_critic(const PlanToExport& plan, const Rpc& rpc) {
  add_trainer(plan, "critic.", "critic.model.", plan.release < kUnifiedWorkers ? "model.fsdp_config" : "fsdp",
              rpc);
  const Execution& training = *rpc.placement;
  const Execution& scoring = sized_like(training, plan.roles.values);
  if (plan.release < kUnifiedWorkers) {
    // A Megatron critic's config has no count for its forward pass.
    if (!plan.is_megatron || training.micro_tokens > 0)
      add_micro_batch(plan, "critic.",
                      {"", "forward_max_token_len_per_gpu", "forward_micro_batch_size_per_gpu"}, scoring);
  } else if (training.micro_tokens > 0) {
    plan.out.add("+critic.", "ppo_infer_max_token_len_per_gpu",
                 tokens_a_device(plan.release >= kV1Trainer ? training : scoring, rpc.workload));
  } else {
    const std::string_view engine = plan.is_megatron ? "+critic.megatron." : "+critic.fsdp.";
    plan.out.add(engine, "use_dynamic_bsz", false);
    plan.out.add(engine, "micro_batch_size_per_gpu", training.micro_batch);
    plan.out.add(engine, "infer_micro_batch_size_per_gpu", scoring.micro_batch);
  }
}

/// These keys are those of the releases that have a RewardModelWorker.
void add_reward_worker(const PlanToExport& plan, const Rpc& rpc) {
  constexpr std::string_view kReward = "reward_model.";
  plan.out.add(kReward, "enable", true);
  plan.out.add(kReward, "model.path", plan.out.path_of(rpc));
  if (!plan.is_megatron) plan.out.add(kReward, "model.use_remove_padding", !rpc.placement->padded);
  add_micro_batch(plan, kReward,
                  {"use_dynamic_bsz", "forward_max_token_len_per_gpu", "micro_batch_size_per_gpu"},
                  *rpc.placement);
  plan.is_megatron ? add_megatron(plan, kReward, rpc) : add_fsdp(plan, kReward, "model.fsdp_config", rpc);
}

}  // namespace sim::verl
