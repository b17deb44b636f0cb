// A plan's overrides, as they must be spelt after a user's own launch file.
#include "scenarios/frameworks/verl/export.h"
#include "scenarios/frameworks/verl/input.h"
#include "scenarios/frameworks/verl/passes.h"
#include "scenarios/frameworks/verl/streams.h"
#include "scenarios/frameworks/verl/verl.h"

namespace sim::verl {
namespace {

using KeyPair = std::pair<std::string_view, std::string_view>;

/// A user's key with the first part is another spelling of the export's key with the second.
constexpr auto kOtherSpellings = std::to_array<KeyPair>({
    {"actor.ulysses_", "actor.fsdp_config.ulysses_"},
    {"ref.ulysses_", "ref.fsdp_config.ulysses_"},
    {"critic.ulysses_", "critic.fsdp.ulysses_"},
    {"fsdp_config.ulysses_", "ulysses_"},
    {"critic.model.fsdp_config.", "critic.fsdp."},
    {"actor.use_fused_kernels", "model.use_fused_kernels"},
    {"ref.use_fused_kernels", "model.use_fused_kernels"},
    {"model.lora.rank", "model.lora_rank"},
    {"model.lora_rank", "model.lora.rank"},
    {"actor_rollout_ref.rollout.prompt_length", "data.max_prompt_length"},
    {"actor_rollout_ref.rollout.response_length", "data.max_response_length"},
    {"data.gen_batch_size", "data.train_batch_size"},
    {"engine_kwargs.vllm.max_model_len", "max_model_len"},
    {"engine_kwargs.sglang.max_model_len", "max_model_len"},
    {"engine_kwargs.vllm.max_num_", "max_num_"},
    {"engine_kwargs.vllm.enable_prefix_caching", "enable_prefix_caching"},
    {"engine_kwargs.sglang.max_running_requests", "max_num_seqs"},
    {"standalone_gpu_memory", "gpu_memory"},
    {"multi_turn.max_turns", "multi_turn.max_assistant_turns"},
    {"reward_model.model.path", "reward.reward_model.model_path"},
    {"reward_model.", "reward.reward_model."},
});

/// An export leaves out a key that ends so if the plan has it at this default.
constexpr auto kDefaults = std::to_array<KeyPair>({
    {"_micro_batch_size", "null"},
    {"reward_model.micro_batch_size", "null"},
    {".strategy", "fsdp"},
    {".model_dtype", "fp32"},
    {".dtype", "bfloat16"},
    {".reduce_dtype", "fp32"},
    {".reshard_after_forward", "True"},
    {".fsdp_size", "-1"},
    {".offload_policy", "False"},
    {".enable_activation_offload", "False"},
    {".use_fused_kernels", "False"},
    {".tiled_mlp.enabled", "False"},
    {".lora_rank", "0"},
    {".lora.rank", "0"},
    {".calculate_entropy", "False"},
    {".ppo_epochs", "1"},
    {".virtual_pipeline_model_parallel_size", "null"},
    {".sequence_parallel", "True"},
    {".use_remove_padding", "True"},
    {".use_distributed_optimizer", "True"},
    {".use_megatron_fsdp", "False"},
    {".main_grads_dtype", "fp32"},
    {".grad_reduce_in_fp32", "True"},
    {".overlap_grad_reduce", "False"},
    {".optimizer_cpu_offload", "False"},
    {".recompute_granularity", "null"},
    {".recompute_method", "null"},
    {".recompute_num_layers", "null"},
    {"_pipeline_stage", "null"},
    {"_in_pipeline_split", "False"},
    {".pipeline_model_parallel_layout", "null"},
    {".moe_enable_deepep", "False"},
    {"critic.fsdp.use_dynamic_bsz", "True"},
    {"critic.megatron.use_dynamic_bsz", "True"},
    {".data_parallel_size", "1"},
    {".expert_parallel_size", "1"},
    {"rollout.pipeline_model_parallel_size", "1"},
    {"reward_model.rollout.max_num_seqs", "1024"},
    {".enable_dp_attention", "False"},
    {".quantization", "null"},
    {".kv_cache_dtype", "auto"},
    {".cudagraph_capture_sizes", "null"},
    {".cuda_graph_max_bs", "null"},
    {".cuda_graph_bs", "null"},
    {".async_scheduling", "null"},
    {".lora.merge", "False"},
    {".disable_overlap_schedule", "False"},
    {".disable_radix_cache", "False"},
    {".disable_cuda_graph", "False"},
    {".chunked_prefill_size", "null"},
    {".update_weights_bucket_megabytes", "2048"},
    {".mtp.enable_rollout", "False"},
    {".mtp.enable_train", "False"},
    {".multi_turn.enable", "False"},
    {".bypass_mode", "False"},
    {".enable_resource_pool", "False"},
    {"reward_model.enable", "False"},
    {".trainer_mode", "sync"},
});
static_assert(kUsualBucket == 2048);

/// The trainers under experimental/ are programs of their own.
std::string_view program_of(Trainer trainer) {
  if (trainer == Trainer::fully_async) return "the fully asynchronous trainer";
  return trainer == Trainer::one_step_off ? "the one-step-off trainer" : "verl.trainer.main_ppo";
}

/// Gives the value that the user's `key` must get, if the plan's `values` have no such key.
std::optional<std::string> value_in_place_of(const std::string& key,
                                             const std::map<std::string, std::string>& values) {
  for (const auto& [theirs, ours] : kOtherSpellings) {
    const std::size_t at = key.find(theirs);
    if (at == std::string::npos) continue;
    const auto found = values.find(std::string(key).replace(at, theirs.size(), ours));
    if (found != values.end()) return found->second;
  }
  for (const auto& [ending, usual] : kDefaults) {
    if (key.ends_with(ending)) return std::string(usual);
  }
  return std::nullopt;
}

/// A whole script leaves these to their defaults, or to its environment.
void add_what_a_script_implies(const Scenario& scenario, const Roles& roles, Overrides& out) {
  const Release& release = scenario.software.framework;
  if (roles.ref_log_prob == nullptr && release >= Release{0, 4})
    out.add("algorithm.", "use_kl_in_reward", false);
  if (release >= Release{0, 6}) out.add("critic.", "enable", roles.train_critic != nullptr);
  const std::string allocator =
      fmt::format("++ray_kwargs.ray_init.runtime_env.env_vars.{}", kAllocatorVariable);
  out.add(allocator, "",
          pass_behaviour_of(scenario, *roles.train).expandable_segments ? "expandable_segments:True"
                                                                        : "expandable_segments:False");
}

}  // namespace

std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& scenario,
                                         Overrides& out) {
  Input input = read_any_form(launch_file, options);
  Settings& own = input.settings;
  if (input.is_supervised())
    throw BadValue("the launch file is of supervised training, and the plan of an RL job");
  if (trains_on_veomni(input))
    throw BadValue("the launch file trains on VeOmni, which is imported but not exported");
  Draft unheard("verl", own, options);
  const Trainer own_trainer = trainer_of(input, scenario.software.framework, unheard);
  const Roles roles(scenario);
  const Trainer trainer = trainer_of(scenario, roles, own_trainer);
  if (program_of(trainer) != program_of(own_trainer))
    throw BadValue("the plan needs {}, and no override makes that of {}; export a whole script",
                   program_of(trainer), program_of(own_trainer));
  const bool is_megatron = trains_on_megatron(input);
  if (is_megatron != (roles.train->placement->backend == Backend::megatron))
    throw BadValue(
        "the plan trains on {}, whose config refuses the launch file's keys for {}; export a whole script",
        name_of(roles.train->placement->backend), is_megatron ? "megatron" : "fsdp");
  out.words.clear();
  out.warnings.clear();
  add_overrides_for(trainer, scenario, roles, out);
  add_what_a_script_implies(scenario, roles, out);

  std::vector<std::string> words;
  std::map<std::string, std::string> values;
  for (const std::string& word : out.words) {
    const std::string key(key_of_override(word));
    values[key] = word.substr(word.find('=') + 1);
    // Hydra refuses a + for a key that is there already.
    words.push_back(word.starts_with('+') ? fmt::format("++{}={}", key, values[key]) : word);
  }
  // The reference would inherit the actor's older spelling, which wins.
  const auto split = values.find("actor_rollout_ref.ref.fsdp_config.ulysses_sequence_parallel_size");
  if (split != values.end())
    words.push_back("actor_rollout_ref.ref.ulysses_sequence_parallel_size=" + split->second);
  // The user's own spellings come last, so that they are the ones that stay.
  for (const std::string& key : own.keys()) {
    if (values.contains(key) || !own.has(key) || (is_megatron && key.ends_with(".strategy"))) continue;
    if (const std::optional<std::string> value = value_in_place_of(key, values))
      words.push_back(fmt::format("{}={}", key, *value));
  }
  return words;
}

}  // namespace sim::verl
