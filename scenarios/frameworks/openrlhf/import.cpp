// Flags and defaults are those of cli/train_ppo_ray.py at 3c3be62, and at its tags where they differ.
#include "scenarios/frameworks/common/pools.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/openrlhf/behaviour.h"
#include "scenarios/frameworks/openrlhf/flags.h"
#include "scenarios/frameworks/openrlhf/input.h"
#include "scenarios/frameworks/openrlhf/openrlhf.h"

namespace sim::openrlhf {
namespace {

class JobImporter {
 public:
  JobImporter(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : s_(read_flags(source, options, notes_)),
        draft_("openrlhf", s_, options),
        release_(settle_release(s_, draft_)) {}

  Imported import() {
    for (std::string& note : notes_) draft_.note(std::move(note));
    // Before 0.6 the reference is built whatever the coefficient.
    if (number("algo.kl.init_coef", 0.01) > 0 || before({0, 6})) roles_.emplace_back("ref");
    if (estimator() == "gae") roles_.emplace_back("critic");
    if (!is_given("reward.remote_url") && !is_given("train.agent_func_path")) roles_.emplace_back("reward");
    add_cluster();
    add_workload();
    add_rpcs();
    if (is_on("train.async_enable")) add_stream();
    expect_refusals();
    list_unread(s_, release_, draft_);
    return draft_.finished();
  }

 private:
  bool before(const Release& release) const { return release_ < release; }
  bool has(std::string_view role) const { return std::ranges::count(roles_, role) > 0; }
  std::string key(std::string_view flag) const { return spelt(flag, release_); }
  /// A flag that the release lacks stays unread, so that it is listed as unknown.
  bool is_given(std::string_view flag) { return has_flag(flag, release_) && s_.raw(key(flag)).has_value(); }
  bool is_on(std::string_view flag) { return is_given(flag) && s_.flag(key(flag), false); }
  int count(std::string_view flag, int fallback, int least = 1) {
    return is_given(flag) ? s_.count(key(flag), fallback, least) : fallback;
  }
  double number(std::string_view flag, double fallback) {
    return is_given(flag) ? s_.number(key(flag), fallback) : fallback;
  }
  std::string text(std::string_view flag, std::string_view fallback = "") {
    return is_given(flag) ? s_.text(key(flag)) : std::string(fallback);
  }
  void refuse_if(bool is_broken, std::string_view flag, std::string_view why) {
    if (is_broken) draft_.expect_refusal(fmt::format("--{} {}", key(flag), why));
  }

  std::string estimator() { return text("algo.advantage.estimator", "gae"); }
  bool engines_are_colocated() { return is_on("train.colocate_all") && !is_on("train.async_enable"); }
  bool packs() {
    return is_on("ds.packing_samples") || is_on("train.dynamic_batch_enable") ||
           count("ds.ring_attn_size", 1) > 1;
  }

  /// Gives the role whose placement group this one joins, which may be itself.
  std::string host_of(const std::string& role) {
    if (has("critic") && role != "ref" && is_on("train.colocate_critic_reward")) return "critic";
    return is_on("train.colocate_all") || (role == "ref" && is_on("train.colocate_actor_ref")) ? "actor"
                                                                                               : role;
  }

  /// A critic or a reward model with fewer devices than its placement group takes the first of them.
  void add_cluster() {
    const auto size_of = [&](const std::string& role) {
      return PoolSize{count(role + ".num_nodes", 1), count(role + ".num_gpus_per_node", 8)};
    };
    std::vector<PoolSize> pools{size_of("actor")};
    std::map<std::string, std::size_t> pool_of{{"actor", 0}};
    for (const std::string& role : roles_) {
      if (pool_of.try_emplace(host_of(role), pools.size()).second) pools.push_back(size_of(host_of(role)));
    }
    if (count("vllm.num_engines", 0, 0) == 0)
      throw s_.error_at(key("vllm.num_engines"),
                        "a job that generates without vLLM's engines is not imported");
    const std::int64_t engines =
        std::int64_t{count("vllm.num_engines", 0)} * count("vllm.tensor_parallel_size", 1);
    refuse_if(
        engines_are_colocated() && engines != pools.front().devices(), "train.colocate_all",
        fmt::format("needs the engines' {} GPUs to be the actor's {}", engines, pools.front().devices()));
    std::vector<int> firsts;
    try {
      firsts = lay_out_pools(pools, engines_are_colocated() ? 0 : engines, draft_);
    } catch (const BadValue& error) {
      throw s_.error_at(key("actor.num_nodes"), error.what());
    }
    const auto mesh_in = [&](std::size_t pool, std::int64_t devices) {
      const bool is_all = firsts.size() == 1 && devices == pools.front().devices();
      return is_all ? Node::text("all") : range_node(firsts[pool], static_cast<int>(devices));
    };
    meshes_["actor"] = mesh_in(0, pools.front().devices());
    meshes_["engines"] = engines_are_colocated() ? meshes_.at("actor") : mesh_in(pools.size(), engines);
    for (const std::string& role : roles_) {
      const std::size_t pool = pool_of.at(host_of(role));
      const PoolSize own = size_of(role);
      const bool must_match = role == "ref" || host_of(role) == "critic";
      const bool is_refused = must_match ? own != pools[pool] : own.devices() > pools[pool].devices();
      if (is_refused)
        draft_.expect_refusal(fmt::format("the {} is colocated, so it needs the {}'s {} x {} GPUs", role,
                                          host_of(role), pools[pool].nodes, pools[pool].devices_per_node));
      meshes_[role] = mesh_in(pool, is_refused ? pools[pool].devices() : own.devices());
    }
  }

  /// From 0.9.8 the prompt and the response share max_len: see utils/agent.py.
  void add_lengths() {
    const bool has_two_caps = before({0, 9, 8});
    int prompt = count("prompt_max_len", 1024);
    int response = count("generate_max_len", 1024);
    context_ = count("data.max_len", has_two_caps ? prompt + response : 2048, 2);
    if (!has_two_caps) {
      response = count("rollout.max_new_tokens", 0);
      const bool is_split = response > 0 && response < context_;
      prompt = std::min(
          draft_.chosen_longest("prompt_length").value_or(is_split ? context_ - response : context_ / 2),
          context_ - 1);
      if (!is_split)
        draft_.assume(
            "workload.prompt_length.max",
            fmt::format("{}, half of the {} tokens that it shares with the response", prompt, context_));
      if (!is_split || is_given("train.agent_func_path")) response = context_;
    }
    prompt = std::min(prompt, context_ - 1);
    response = std::min(response, context_ - prompt);
    longest_ = prompt + response;
    draft_.set_lengths(prompt, response, false);
  }

  void add_workload() {
    prompts_ = count("rollout.batch_size", 1024);
    samples_ = count("rollout.n_samples_per_prompt", 1);
    const std::int64_t sequences = std::int64_t{prompts_} * samples_;
    const int each_step = count("train.batch_size", 128);
    const std::int64_t minibatches = std::max<std::int64_t>(1, sequences / each_step);
    if (sequences % each_step != 0)
      draft_.note(
          fmt::format("{} sequences are no whole number of optimizer steps of {}, and are taken as {}",
                      sequences, each_step, minibatches));
    Node& workload = draft_.section("workload");
    workload.set("prompts", Node::integer(prompts_));
    set_unless(workload, "samples_per_prompt", samples_, 1);
    set_unless(workload, "minibatches", minibatches, 1);
    set_unless(workload, "epochs", count("train.max_epochs", 1), 1);
    add_lengths();
    if (is_given("train.agent_func_path"))
      draft_.assume("workload.turns", "1, though the agent's own code may make more");
    if (is_on("algo.dynamic_filtering_enable"))
      draft_.assume("workload.filtered", "0, though dynamic filtering replaces the groups that it rejects");
  }

  /// The critic falls back to the reward model's checkpoint, and that to the actor's.
  void add_model(const std::string& role) {
    std::string path = key("actor.model_name_or_path");
    const bool has_a_value_head = role == "critic" || role == "reward";
    if (has_a_value_head && has("reward")) path = key("reward.model_name_or_path");
    if (role == "critic" && is_given("critic.model_name_or_path")) path = key("critic.model_name_or_path");
    if (mentions(s_.raw(path).value_or(""), {","}))
      throw s_.error_at(path, "several reward models are not imported; give one");
    const bool trains = role == "actor" || role == "critic";
    const ModelShape shape = draft_.add_model(role, path, has_a_value_head ? Head::value : Head::lm,
                                              trains ? count("ds.lora.rank", 0, 0) : 0);
    if (role == "actor" && shape.vision && is_on("actor.freeze_visual_encoder"))
      draft_.set_model_key(role, {"vision", "frozen"}, Node::boolean(true));
  }

  /// See trainer/ray/vllm_engine.py. From 0.4.6 to 0.5.7 the launcher turns the prefix cache off.
  Node engine_entry() {
    Node entry = Node::map({{"mesh", meshes_.at("engines")}, {"backend", Node::text("vllm")}});
    set_unless(entry, "tp", count("vllm.tensor_parallel_size", 1), 1);
    entry.set("memory_fraction",
              Node::real(number("vllm.gpu_memory_utilization", before({0, 6, 4}) ? 0.9 : 0.95)));
    if (const std::optional<EngineLimits> limits = only_engine_limits(release_)) {
      entry.set("max_sequences", Node::integer(limits->sequences));
      entry.set("max_batched_tokens", Node::integer(limits->batched_tokens));
    } else {
      draft_.assume("placement.generate.max_sequences",
                    "256, though vLLM chooses it by its release and the device");
    }
    if (context_ > longest_) entry.set("max_model_len", Node::integer(context_));
    if (is_on("vllm.enforce_eager")) entry.set("cuda_graph", Node::boolean(false));
    if (!is_on("vllm.enable_prefix_caching") || (!before({0, 4, 6}) && before({0, 5, 8})))
      entry.set("prefix_cache", Node::boolean(false));
    if (is_on("vllm.enable_sleep") && engines_are_colocated()) entry.set("offload", Node::boolean(true));
    return entry;
  }

  /// A budget is for one device, and so is multiplied: see utils/seqlen_balancing.py.
  void size_micro_batch(Node& entry, bool trains) {
    if (!is_on("train.dynamic_batch_enable")) {
      const int usual = before({0, 10}) ? (trains ? 4 : 8) : 1;
      entry.set("micro_batch",
                Node::integer(count(trains ? "train.micro_batch_size" : "rollout.micro_batch_size", usual)));
      return;
    }
    const int trained = count("train.max_tokens_per_gpu", 16192);
    const std::int64_t ranks = std::min<std::int64_t>(
        std::int64_t{count("ds.ring_attn_size", 1)} * count("ds.tensor_parallel_size", 1), kMostDevices);
    entry.set("micro_tokens",
              Node::integer(ranks * (trains ? trained : count("rollout.max_tokens_per_gpu", trained))));
  }

  /// One strategy is handed to every model: see utils/deepspeed/deepspeed.py.
  Node pass_entry(const std::string& role, bool trains) {
    Node entry = Node::map({{"mesh", meshes_.at(role)}, {"backend", Node::text("fsdp")}});
    if (const int tp = count("ds.tensor_parallel_size", 1); tp > 1) {
      entry.set("tp", Node::integer(tp));
      entry.set("sequence_parallel", Node::boolean(false));
    }
    set_unless(entry, "cp", count("ds.ring_attn_size", 1), 1);
    const int stage = count("ds.zero_stage", 2, 0);
    if (stage > 3) throw s_.error_at(key("ds.zero_stage"), "expected 0, 1, 2 or 3");
    entry.set("zero", Node::integer(stage));
    if (!is_on("ds.overlap_comm") && stage < 3) entry.set("overlap", Node::boolean(false));
    size_micro_batch(entry, trains);
    if (!packs()) entry.set("padded", Node::boolean(true));
    const bool is_eager =
        before({0, 8, 10}) ? !is_on("flash_attn") : text("ds.attn_implementation") == "eager";
    if (is_eager && !packs()) entry.set("flash_attention", Node::boolean(false));
    if (text("ds.param_dtype") == "fp16") entry.set("precision", Node::text("fp16"));
    if (mentions(s_.raw(std::string(kAllocatorVariable)).value_or(""), {"expandable_segments:True"}))
      entry.set("expandable_segments", Node::boolean(true));
    if (trains) {
      add_training(entry);
    } else if (is_on(role + ".offload") && stage == 3) {
      entry.set("cpu_optimizer", Node::boolean(true));
    }
    return entry;
  }

  /// Sleep does nothing beside adam_offload: see offload_deepspeed_states in
  /// utils/deepspeed/deepspeed_utils.py.
  void add_training(Node& entry) {
    if (is_on("actor.gradient_checkpointing_enable")) entry.set("recompute", Node::text("full"));
    if (text("ds.grad_accum_dtype") != "fp32") entry.set("gradient_precision", Node::text("bf16"));
    if (is_on("ds.adam_offload")) {
      entry.set("cpu_optimizer", Node::boolean(true));
    } else if (is_on("ds.enable_sleep")) {
      entry.set("offload", Node::list({Node::text("gradients"), Node::text("optimizer")}));
    }
  }

  Node inferring_like(std::string_view trainer) {
    Node entry = Node::map({{"like", Node::text(trainer)}});
    size_micro_batch(entry, false);
    return entry;
  }

  void add_rpcs() {
    add_model("actor");
    for (const std::string& role : roles_) add_model(role);
    std::vector<std::vector<std::pair<std::string, std::string>>> stages(3);
    const auto add = [&](int stage, const std::string& rpc, const std::string& role, Node entry) {
      stages[stage].emplace_back(rpc, role);
      draft_.section("placement").set(rpc, std::move(entry));
    };
    Node train = pass_entry("actor", true);
    Node old_log_prob = inferring_like("train");
    // From 0.8.3 even a coefficient of 0 computes the entropy.
    if (before({0, 8, 3}) ? number("actor.entropy_coef", 0) > 0 : is_given("actor.entropy_coef")) {
      train.set("entropy", Node::boolean(true));
      old_log_prob.set("entropy", Node::boolean(false));
    }
    add(0, "generate", "actor", engine_entry());
    add(2, "train", "actor", train);
    add(1, "old_log_prob", "actor", old_log_prob);
    if (has("ref")) add(1, "ref_log_prob", "ref", pass_entry("ref", false));
    if (has("reward")) add(1, "reward", "reward", pass_entry("reward", false));
    if (has("critic")) {
      add(2, "train_critic", "critic", pass_entry("critic", true));
      add(1, "values", "critic", inferring_like("train_critic"));
    }
    draft_.set_rpcs(has("critic") ? "ppo" : (is_on("algo.dynamic_filtering_enable") ? "dapo" : "grpo"),
                    stages);
    if (has_flag("bf16", release_) && !is_on("bf16"))
      draft_.note("without --bf16 the trainers compute in fp32, and are taken to compute in bf16");
  }

  /// See trainer/ppo_trainer_async.py. One batch is generated at a time, while the queue has room for it.
  void add_stream() {
    const bool is_partial = is_on("train.partial_rollout_enable");
    const int ahead = count("train.async_queue_size", 1);
    draft_.set_stream({.ahead = ahead,
                       .concurrency = static_cast<int>(
                           std::min<std::int64_t>(std::int64_t{prompts_} * samples_, kMostSequences)),
                       .take = Take::in_order,
                       .at_sync = is_partial ? AtSync::keep : AtSync::drain});
    if (is_partial || ahead > 1)
      draft_.note("groups are taken to start as others end, though OpenRLHF first finishes the whole batch");
  }

  void expect_refusals() {
    const bool is_async = is_on("train.async_enable");
    const int generated = count("rollout.vllm_generate_batch_size", prompts_, 0);
    if (generated != prompts_ && generated != 0)
      draft_.list_as_not_modelled("--" + key("rollout.vllm_generate_batch_size"), std::to_string(generated));
    refuse_if(generated > prompts_ && !is_async && !before({0, 10}), "rollout.vllm_generate_batch_size",
              "above the batch needs asynchronous training");
    refuse_if(is_async && is_on("vllm.enable_sleep") && is_on("train.colocate_all"), "vllm.enable_sleep",
              "is refused in asynchronous training");
    refuse_if(!is_async && is_on("train.partial_rollout_enable"), "train.partial_rollout_enable",
              "needs asynchronous training");
    refuse_if(samples_ == 1 && mentions(estimator(), {"rloo", "reinforce_baseline", "group_norm", "dr_grpo"}),
              "algo.advantage.estimator", fmt::format("{} needs several samples of a prompt", estimator()));
    refuse_if(is_on("algo.dynamic_filtering_enable") && (has("reward") || samples_ == 1),
              "algo.dynamic_filtering_enable",
              "needs several samples of a prompt, and a remote reward or an agent");
    refuse_if(count("data.max_images_per_prompt", 0, 0) > 0 && (has("critic") || is_on("ds.packing_samples")),
              "data.max_images_per_prompt", "excludes a critic and packing");
    refuse_if(count("ds.zero_stage", 2, 0) == 0 && text("ds.grad_accum_dtype") == "fp32",
              "ds.grad_accum_dtype", "fp32 needs a ZeRO stage above 0");
  }

  std::vector<std::string> notes_;
  Settings s_;
  Draft draft_;
  Release release_;
  std::vector<std::string> roles_;      ///< The models beside the actor.
  std::map<std::string, Node> meshes_;  ///< By role, and of the engines.
  int prompts_ = 0;
  int samples_ = 0;
  int context_ = 0;
  int longest_ = 0;
};

}  // namespace

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::openrlhf
