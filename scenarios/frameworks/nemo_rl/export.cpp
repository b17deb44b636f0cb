// A plan as a command that sets every key that matters, on top of the program's usual config.
#include "scenarios/frameworks/nemo_rl/export.h"

#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/nemo_rl/behaviour.h"
#include "scenarios/frameworks/nemo_rl/input.h"
#include "scenarios/frameworks/nemo_rl/nemo_rl.h"

namespace sim::nemo_rl {
namespace {

class JobWriter {
 public:
  JobWriter(const Scenario& scenario, const Roles& roles, Overrides& out)
      : scenario_(scenario),
        roles_(roles),
        generate_(*roles.generate),
        is_ppo_(roles.train_critic != nullptr),
        own_(is_ppo_ ? "ppo." : "grpo."),
        out_(out) {}

  /// Gives the program.
  std::string_view add_all() {
    const bool has_single_controller = needs_the_single_controller();
    const bool is_asynchronous = generate_.stream || generate_.staleness > 0;
    add_pools();
    add_workload();
    add_passes();
    if (has_single_controller) {
      add_single_controller();
    } else {
      add_collector(is_asynchronous);
    }
    add_engine(scenario_, generate_, is_asynchronous, out_);
    if (is_asynchronous || generate_.placement->precision == Precision::fp8)
      out_.add("loss_fn.", "use_importance_sampling_correction", true);
    if (has_single_controller) return "run_grpo_single_controller.py";
    if (is_ppo_) return "run_ppo.py";
    return scenario_.shape_of(generate_).vision && generate_.workload.images > 0 ? "run_vlm_grpo.py"
                                                                                 : "run_grpo.py";
  }

 private:
  /// The cluster is what the pools add up to: one node that they share, or whole nodes for each.
  void add_pools() {
    const bool colocates = is_colocated(scenario_);
    const int trainers = roles_.train->placement->mesh.size();
    const int engines = colocates ? 0 : generate_.placement->mesh.size();
    const int scorers = roles_.reward != nullptr ? roles_.reward->placement->mesh.size() : 0;
    const int node = scenario_.cluster.pool_of(roles_.train->placement->mesh.first_device()).devices_per_node;
    const bool is_one_node = trainers + engines + scorers <= node;
    if (!is_one_node &&
        (trainers % node != 0 || engines % node != 0 || (scorers > node && scorers % node != 0)))
      throw BadValue("beyond one node, each of its pools takes whole nodes");
    const auto add_pool = [&](std::string_view prefix, int devices) {
      out_.add(prefix, "num_nodes", divide_rounding_up(devices, node));
      out_.add(prefix, "gpus_per_node", std::min(devices, node));
    };
    add_pool("cluster.", trainers + engines + scorers);
    out_.add("policy.generation.", "colocated.enabled", colocates);
    if (!colocates) add_pool("policy.generation.colocated.resources.", engines);
    if (scorers > 0) add_pool("env.reward_model.resources.", scorers);
  }

  void add_workload() {
    const Workload& trained = roles_.train->workload;
    const Workload& generated = generate_.workload;
    out_.add(own_, "num_prompts_per_step", trained.prompts);
    out_.add(own_, "num_generations_per_prompt", trained.samples_per_prompt);
    if (is_ppo_) out_.add(own_, "ppo_epochs", trained.epochs);
    const int prompt = std::max(1, generated.prompt_length.value().max);
    out_.add("policy.", "max_total_sequence_length",
             prompt + generated.flattened().response_length.value().max);
    out_.add("data.", "max_input_seq_length", prompt);
    out_.add("policy.generation.", "max_new_tokens", generated.response_length.value().max);
    out_.add(own_, "max_rollout_turns", generated.turns.max);
    if (generated.turns.max > 1)
      out_.warnings.emplace_back("nemo-rl has no key for tools; your environment must make them");

    const bool is_filtered = generated.filtered > 0 && !generate_.stream;
    out_.add(own_, "use_dynamic_sampling",
             generated.prompts != trained.prompts || generated.rounds > 1 || is_filtered);
    // The product is cut down to a whole number.
    double multiplier = static_cast<double>(generated.prompts) / trained.prompts;
    if (std::floor(multiplier * trained.prompts) < generated.prompts)
      multiplier = std::nextafter(multiplier, 2 * multiplier);
    out_.add(own_, "batch_multiplier", multiplier);
    if (generated.filtered > 0)
      out_.warnings.emplace_back(is_filtered
                                     ? "nemo-rl replaces filtered groups in whole rounds; plan with rounds"
                                     : "nemo-rl filters no groups of a stream");
  }

  void add_passes() {
    const bool has_reference = roles_.ref_log_prob != nullptr;
    out_.add("loss_fn.", "reference_policy_kl_penalty", has_reference ? kUsualKlPenalty : 0);
    out_.add(own_, "skip_reference_policy_logprobs_calculation", !has_reference);
    if (has_reference)
      out_.remarks.emplace_back(
          "The reference runs only with a KL penalty. This is the usual one; give your own.");
    out_.add("loss_fn.", "force_on_policy_ratio", roles_.old_log_prob == nullptr);
    if (roles_.old_log_prob == nullptr) out_.add(own_, "seq_logprob_error_threshold", "null");
    add_model(scenario_, "policy.", *roles_.train,
              roles_.old_log_prob != nullptr ? roles_.old_log_prob : roles_.ref_log_prob, out_);
    const Offload offload = roles_.train->placement->offload;
    out_.add("policy.", "offload_optimizer_for_logprob",
             offload.contains(ModelState::optimizer) && !offload.contains(ModelState::weights));
    if (is_ppo_) add_model(scenario_, "value.", *roles_.train_critic, roles_.values, out_);
    if (roles_.reward != nullptr) add_reward_model(scenario_, *roles_.reward, out_);
  }

  /// The older collector has no sampler, and after 0.7.0 no limit on the groups in flight.
  bool needs_the_single_controller() const {
    if (!generate_.stream) return false;
    const Stream& stream = *generate_.stream;
    const bool is_possible = scenario_.software.framework >= kAfterTheLastTag && !is_ppo_ &&
                             roles_.train->workload.minibatches == 1 &&
                             !syncs_other_than({AtSync::keep}, stream);
    if (needs_a_sampler(stream) || stream.ahead == 0) {
      if (is_possible) return true;
      throw BadValue(
          "this stream needs its single controller, which came after 0.7.0, and has one optimizer step a "
          "batch, no critic, and only at_sync: keep");
    }
    return is_possible && static_cast<double>(most_groups_in_flight(generate_)) <
                              (1 + *stream.ahead) * generate_.workload.prompts;
  }

  void add_collector(bool is_asynchronous) {
    const std::string prefix = own_ + (is_ppo_ ? "async_ppo." : "async_grpo.");
    out_.add(prefix, "enabled", is_asynchronous);
    if (!is_asynchronous) return;
    const Stream stream =
        generate_.stream.value_or(Stream{.ahead = generate_.staleness, .at_sync = AtSync::drain});
    out_.add(prefix, "max_trajectory_age_steps", std::llround(*stream.ahead));
    out_.add(prefix, "in_flight_weight_updates", stream.at_sync == AtSync::keep);
    if (!generate_.stream)
      out_.warnings.push_back(
          fmt::format("nemo-rl runs staleness as a stream, whose step may differ widely; plan with stream: "
                      "{{ahead: {}}} in its place",
                      generate_.staleness));
  }

  void add_single_controller() {
    const Stream& stream = *generate_.stream;
    const std::int64_t prompts = generate_.workload.prompts;
    const std::int64_t ahead = std::llround(stream.ahead.value_or(kVersionsOutOfReach));
    const bool is_windowed = !stream.ahead || stream.max_age;
    const bool is_in_order = !is_windowed && !takes_other_than(Take::in_order, stream);
    out_.add("async_rl.sampler.", "name",
             is_windowed ? "windowed" : (is_in_order ? "in_order" : "ready_first"));
    out_.add("async_rl.sampler.", is_in_order ? "max_lookahead_versions" : "max_staleness_versions",
             is_windowed ? stream.max_age.value_or(kVersionsOutOfReach) : ahead);
    out_.add("async_rl.", "max_inflight_prompts",
             std::min<std::int64_t>(most_groups_in_flight(generate_), kMostSequences));
    out_.add("async_rl.", "max_buffered_rollouts",
             stream.ahead ? std::min<std::int64_t>((1 + ahead) * prompts, kMostSequences) : kMostSequences);
    out_.add("async_rl.", "min_groups_for_streaming_train", prompts);
  }

  const Scenario& scenario_;
  const Roles& roles_;
  const Rpc& generate_;
  bool is_ppo_;
  std::string own_;
  Overrides& out_;
};

}  // namespace

std::string add_overrides(const Scenario& scenario, const Roles& roles, Overrides& out) {
  const std::string_view program = JobWriter(scenario, roles, out).add_all();
  // An import takes the release from this sentence, which the script of an older release has already.
  if (const Release& release = scenario.software.framework; release >= kReleases.back().release)
    out.remarks.push_back(
        fmt::format("The plan is for NeMo RL {}{}.", release_text(release),
                    release >= kAfterTheLastTag ? ", which stands for its source after 0.7.0" : ""));
  // With ++, Hydra sets a key whether or not the config has it.
  for (std::string& word : out.words) word.insert(0, "++");
  return fmt::format("uv run examples/{}", program);
}

Imported read_back(const Overrides& written, const ImportOptions& options) {
  return import_job(written.script(), options);
}

/// The whole export sets nearly every key that could be in the plan's way. No override changes the program.
std::vector<std::string> overrides_after(const std::shared_ptr<const Source>& launch_file,
                                         const ImportOptions& options, const Scenario& /*scenario*/,
                                         Overrides& out) {
  Settings own = read_any_form(launch_file, options).settings;
  const bool has_single_controller = own.has("async_rl") && !own.flag("grpo.async_grpo.enabled", false);
  if (own.has("ppo") != out.command.ends_with("run_ppo.py") ||
      (out.command.ends_with("single_controller.py") && !has_single_controller))
    throw BadValue("no override switches NeMo RL to another of its programs; this plan needs `{}`",
                   out.command);
  std::vector<std::string> words = out.words;
  for (const std::string& key : own.keys()) {
    const bool is_in_the_way =
        mentions(key, {"cudagraph_capture_size", "num_speculative_tokens", ".async_scheduling",
                       ".cuda_graph_max_bs", ".cuda_graph_bs", ".free_gpu_memory_fraction"});
    if (is_in_the_way && own.has(key) && std::ranges::count(words, key, key_of_override) == 0)
      words.insert(words.begin(), fmt::format("++{}=null", key));
  }
  return words;
}

}  // namespace sim::nemo_rl
