// Keys and defaults are those of SkyRL at a956457. See train/trainer.py, and the checks in
// train/utils/utils.py.
#include "scenarios/frameworks/common/pools.h"
#include "scenarios/frameworks/skyrl/episodes.h"
#include "scenarios/frameworks/skyrl/keys.h"
#include "scenarios/frameworks/skyrl/placement.h"
#include "scenarios/frameworks/skyrl/skyrl.h"

namespace sim::skyrl {
namespace {

std::string algorithm_key(std::string_view name) { return fmt::format("trainer.algorithm.{}", name); }

class JobImporter {
 public:
  JobImporter(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : input_(read_input(source, options)),
        s_(input_.settings),
        trainer_(input_.trainer()),
        draft_("skyrl", s_, options),
        release_(settle_release(input_, draft_)),
        entries_(s_, draft_, release_),
        has_reference_(s_.flag(algorithm_key("use_kl_in_reward"), false) ||
                       s_.flag(algorithm_key("use_kl_loss"), true)),
        has_critic_(s_.has("trainer.critic.model.path")),
        colocates_(s_.flag("trainer.placement.colocate_all", true)),
        prompts_(s_.count("trainer.train_batch_size", 1024)),
        samples_(s_.count("generator.n_samples_per_prompt", 5)) {}

  Imported import() {
    for (std::string& note : input_.notes) draft_.note(std::move(note));
    if (s_.has("trainer.reward.model.path"))
      throw s_.error_at("trainer.reward.model.path",
                        "only skyrl-train 0.1 has a reward model, and it is not imported");
    add_cluster();
    add_rpcs();
    if (trainer_ == Trainer::one_step_off)
      set_at(draft_.section("rpcs"), {"generate", "staleness"}, Node::integer(1));
    if (trainer_ == Trainer::fully_async) add_stream();
    add_resampling();
    expect_refusals();
    note_what_is_code();
    list_unread(input_, idle_sections(), draft_);
    return draft_.finished();
  }

 private:
  PoolSize pool_of(std::string_view role) {
    const std::string prefix = fmt::format("trainer.placement.{}_num_", role);
    return {s_.count(prefix + "nodes", 1), s_.count(prefix + "gpus_per_node", 1)};
  }

  bool joins_the_policy(std::string_view role) {
    return colocates_ || (role == "ref" && s_.flag("trainer.placement.colocate_policy_ref", true));
  }

  /// A role that must share the policy's devices is put there, even if its own count says otherwise.
  void add_cluster() {
    std::vector<PoolSize> pools{pool_of("policy")};
    std::map<std::string, std::size_t> pool_of_role{{"policy", 0}};
    for (const std::string role : {"ref", "critic"}) {
      if (!(role == "ref" ? has_reference_ : has_critic_)) continue;
      const PoolSize own = pool_of(role);
      pool_of_role[role] = joins_the_policy(role) ? 0 : pools.size();
      if (!joins_the_policy(role)) {
        pools.push_back(own);
      } else if (colocates_ ? own.devices() != pools.front().devices() : own != pools.front()) {
        draft_.expect_refusal(fmt::format("the {} is colocated, so it needs the policy's {} x {} GPUs", role,
                                          pools.front().nodes, pools.front().devices_per_node));
      }
    }
    const std::int64_t engines = entries_.engine_devices();
    if (colocates_ && engines != pools.front().devices())
      draft_.expect_refusal(fmt::format("colocate_all needs the engines' {} GPUs to be the policy's {}",
                                        engines, pools.front().devices()));
    std::vector<int> firsts;
    try {
      firsts = lay_out_pools(pools, colocates_ ? 0 : engines, draft_);
    } catch (const BadValue& error) {
      throw s_.error_at("trainer.placement.policy_num_nodes", error.what());
    }
    for (const auto& [role, pool] : pool_of_role)
      meshes_[role] =
          colocates_ ? Node::text("all") : range_node(firsts[pool], static_cast<int>(pools[pool].devices()));
    meshes_["engines"] =
        colocates_ ? Node::text("all") : range_node(firsts.back(), static_cast<int>(engines));
    if (!s_.flag(engine_key(s_, "run_engines_locally"), true))
      draft_.assume("placement.generate.mesh",
                    fmt::format("{} devices, though the engines are started elsewhere", engines));
  }

  /// A key of the reference's that is absent falls back to the policy's path, and that to SkyRL's default.
  ModelShape add_model(const std::string& name, const std::string& role) {
    const std::string policy_path = "trainer.policy.model.path";
    if (!s_.has(policy_path)) s_.set(policy_path, "Qwen/Qwen2.5-1.5B-Instruct", {});
    const std::string prefix = fmt::format("trainer.{}.", role);
    ModelShape shape = draft_.add_model(name, s_.first_of({prefix + "model.path", policy_path}),
                                        role == "critic" ? Head::value : Head::lm,
                                        role == "ref" ? 0 : s_.count(prefix + "model.lora.rank", 0, 0));
    if (shape.vision && s_.flag(prefix + "language_model_only", false))
      draft_.set_model_key(name, {"vision"}, Node::text("none"));
    if (role == "policy" && shape.mtp_layers > 0 && entries_.is_megatron() &&
        s_.flag("trainer.mtp.enabled", false))
      draft_.set_model_key(name, {"train_mtp"}, Node::boolean(true));
    return shape;
  }

  /// Models that share devices evict each other whole: see workers/worker_dispatch.py.
  Node worker_entry(const std::string& role, const ModelShape& shape) {
    Node entry = Node::map({{"mesh", meshes_.at(role)}});
    entries_.add_worker(entry, role, shape);
    if (colocates_ || (role != "critic" && has_reference_ && joins_the_policy("ref")))
      entry.set("offload", Node::boolean(true));
    return entry;
  }

  int minibatches_of(std::string_view role) {
    const std::string key = fmt::format("trainer.{}_mini_batch_size", role);
    const int size = s_.count(key, 256);
    if (prompts_ % size != 0)
      draft_.expect_refusal(
          fmt::format("{}, {}, must divide trainer.train_batch_size, {}", key, size, prompts_));
    return std::max(1, prompts_ / size);
  }

  /// See _skip_policy_forward in train/trainer.py, which came in 0.3.
  bool needs_old_log_probs() {
    const std::string loss = s_.text(algorithm_key("policy_loss_type"), "regular");
    const auto has = [&](const std::string& name) {
      return s_.has(algorithm_key("off_policy_correction." + name));
    };
    const bool corrects = s_.flag(algorithm_key("use_tis"), false) || has("tis_ratio_type") ||
                          has("sequence_mask_metric") || has("outlier_token_is_threshold_low") ||
                          has("outlier_token_is_threshold_high") ||
                          (has("token_mask_is_threshold_low") && has("token_mask_is_threshold_high"));
    const bool lacks_the_rollouts = is_given_as_null(s_, "generator.sampling_params.logprobs");
    return release_ < Release{0, 3} || !is_anchored_at_the_rollout(loss) || corrects || lacks_the_rollouts ||
           s_.flag(algorithm_key("use_kl_in_reward"), false);
  }

  bool is_anchored_at_the_rollout(const std::string& loss) {
    return loss == "rollout_is" || loss == "dppo" ||
           (loss == "cispo" && s_.text(algorithm_key("cispo.cispo_anchor")) == "rollout");
  }

  void add_rpcs() {
    const ModelShape actor = add_model("actor", "policy");
    const int minibatches = minibatches_of("policy");
    Node& workload = draft_.section("workload");
    workload.set("prompts", Node::integer(prompts_));
    set_unless(workload, "samples_per_prompt", samples_, 1);
    set_unless(workload, "minibatches", minibatches, 1);
    set_unless(workload, "epochs", s_.count("trainer.update_epochs_per_batch", 1), 1);
    Node generate = Node::map({{"mesh", meshes_.at("engines")}});
    entries_.add_engine(generate, actor, import_episodes(input_, entries_.context(), draft_));
    if (colocates_) generate.set("offload", Node::boolean(true));

    std::vector<std::vector<std::pair<std::string, std::string>>> stages(3);
    const auto add = [&](int stage, const std::string& rpc, const std::string& model, Node entry) {
      stages[stage].emplace_back(rpc, model);
      draft_.section("placement").set(rpc, std::move(entry));
    };
    add(0, "generate", "actor", generate);
    add(2, "train", "actor", worker_entry("policy", actor));
    if (needs_old_log_probs()) add(1, "old_log_prob", "actor", entries_.inferring_like("train"));
    if (has_reference_) add(1, "ref_log_prob", "ref", worker_entry("ref", add_model("ref", "ref")));
    if (has_critic_) {
      add(2, "train_critic", "critic", worker_entry("critic", add_model("critic", "critic")));
      add(1, "values", "critic", entries_.inferring_like("train_critic"));
    }
    draft_.set_rpcs(has_critic_ ? "ppo" : (resampling() == "filter" ? "dapo" : "grpo"), stages);
    if (const int own = has_critic_ ? minibatches_of("critic") : minibatches; own != minibatches)
      set_at(draft_.section("rpcs"), {"train_critic", "workload", "minibatches"}, Node::integer(own));
    if (!colocates_ && (has_critic_ || (has_reference_ && !joins_the_policy("ref"))))
      draft_.note(
          "models on devices of their own are taken to run side by side, though SkyRL calls them in turn");
  }

  std::string resampling() { return s_.text(algorithm_key("dynamic_sampling.type")); }

  /// A round that falls short is followed by a whole new one: see handle_dynamic_sampling in
  /// train/trainer.py.
  void add_resampling() {
    if (resampling().empty()) return;
    if (trainer_ != Trainer::synchronous) {
      draft_.expect_refusal("only the synchronous trainer has dynamic_sampling");
    } else if (resampling() == "filter") {
      set_at(draft_.section("rpcs"), {"generate", "rounds"}, Node::integer(2));
      draft_.assume("rpcs.generate.rounds", "2, the fewest if the filter rejects any group");
    } else {
      draft_.assume("rpcs.generate.rounds", "1, though a round with too few good groups is repeated");
    }
  }

  /// See train/fully_async_trainer.py. A cache is cleared through the prefix cache, so only if there is one.
  void add_stream() {
    const std::string prefix = "trainer.fully_async.";
    const int ahead = s_.count(prefix + "max_staleness_steps", 4, 0);
    const int groups = s_.count(prefix + "num_parallel_generation_workers", 768);
    std::int64_t samples = std::int64_t{groups} * samples_;
    if (s_.flag("generator.rate_limit.enabled", false))
      samples =
          std::min<std::int64_t>(samples, s_.count("generator.rate_limit.max_concurrency", kMostSequences));
    const bool clears = s_.flag(prefix + "clear_kv_cache_on_weight_sync", false) &&
                        s_.flag(engine_key(s_, "enable_prefix_caching"), true);
    draft_.set_stream({.ahead = ahead,
                       .concurrency = static_cast<int>(std::min<std::int64_t>(samples, kMostSequences)),
                       .at_sync = clears || release_ < Release{0, 2} ? AtSync::recompute : AtSync::keep});
    if (s_.flag(prefix + "sample_full_batch", false))
      draft_.assume("workload.filtered", "0, though sample_full_batch replaces groups without variance");
    const auto needs = [&](bool holds, std::string_view what) {
      if (!holds) draft_.expect_refusal(fmt::format("fully asynchronous training needs {}", what));
    };
    needs(groups >= prompts_ && groups <= std::int64_t{prompts_} * (ahead + 1),
          "num_parallel_generation_workers from one batch to max_staleness_steps + 1 batches");
    needs(s_.count("trainer.policy_mini_batch_size", 256) == prompts_,
          "trainer.policy_mini_batch_size to equal trainer.train_batch_size");
    needs(!s_.flag("generator.batched", false), "generator.batched=false");
    if (release_ < Release{0, 3}) return;
    needs(s_.flag(prefix + "enabled", false), "trainer.fully_async.enabled=true");
    const std::string loss = s_.text(algorithm_key("policy_loss_type"), "regular");
    needs(is_anchored_at_the_rollout(loss) ||
              !mentions(loss, {"^regular$", "^dual_clip$", "^gspo$", "^cispo$", "^clip_cov$", "^kl_cov$",
                               "^sapo$", "^cross_entropy$", "^importance_sampling$"}),
          "a policy_loss_type that is anchored at the rollout, such as rollout_is");
  }

  void expect_refusals() {
    const auto refuse_if = [&](bool is_broken, std::string why) {
      if (is_broken) draft_.expect_refusal(std::move(why));
    };
    refuse_if(colocates_ && trainer_ != Trainer::synchronous,
              "asynchronous training needs trainer.placement.colocate_all=false");
    refuse_if(colocates_ && !s_.flag(engine_key(s_, "run_engines_locally"), true),
              "engines that run elsewhere need trainer.placement.colocate_all=false");
    refuse_if(!has_critic_ && s_.text(algorithm_key("advantage_estimator")) == "gae",
              "the estimator gae needs trainer.critic.model.path");
    refuse_if(has_critic_ && entries_.is_megatron(), "Megatron has no critic");
    refuse_if(
        s_.flag(algorithm_key("use_kl_in_reward"), false) && s_.flag(algorithm_key("use_kl_loss"), true),
        "use_kl_in_reward needs trainer.algorithm.use_kl_loss=false");
    refuse_if(!entries_.is_megatron() && s_.flag("trainer.fused_lm_head_logprob", false),
              "trainer.fused_lm_head_logprob needs Megatron");
    refuse_if(s_.has("trainer.use_sample_packing") && s_.has("trainer.remove_microbatch_padding"),
              "trainer.use_sample_packing and trainer.remove_microbatch_padding exclude each other");
    if (release_ >= Release{0, 3} && !input_.added_keys.empty())
      draft_.expect_refusal(fmt::format("{} must have no + before it", input_.added_keys.front()));
  }

  void note_what_is_code() {
    if (input_.is_of_the_first_series()) {
      for (const std::string& key : {std::string("trainer.placement.policy_num_gpus_per_node"),
                                     engine_key(s_, "tensor_parallel_size")}) {
        if (!s_.has(key))
          draft_.note(fmt::format("{} is taken as 1, though it is 4 up to skyrl-train 0.3", key));
      }
    }
    if (input_.has_code_of_its_own())
      draft_.assume("rpcs", fmt::format("as the keys say, though {} has code of its own", input_.entry));
  }

  std::vector<std::string> idle_sections() const {
    std::vector<std::string> idle;
    for (const std::string_view role : {"policy", "ref"})
      idle.push_back(
          fmt::format("trainer.{}.{}_config.", role, entries_.is_megatron() ? "fsdp" : "megatron"));
    if (!has_reference_) idle.emplace_back("trainer.ref.");
    if (!has_critic_) idle.emplace_back("trainer.critic.");
    idle.emplace_back("trainer.ref.megatron_config.transformer_config_kwargs.recompute_");
    idle.emplace_back("trainer.ref.megatron_config.optimizer_config_kwargs.");
    return idle;
  }

  Input input_;
  Settings& s_;
  Trainer trainer_;
  Draft draft_;
  Release release_;
  Entries entries_;
  bool has_reference_;
  bool has_critic_;
  bool colocates_;
  int prompts_;
  int samples_;
  std::map<std::string, Node> meshes_;  ///< By role, and of the engines.
};

}  // namespace

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::skyrl
