// Keys and defaults are those of AReaL at cbff54d.
#include <numeric>

#include "scenarios/frameworks/areal/allocation.h"
#include "scenarios/frameworks/areal/areal.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/megatron.h"
#include "sim/base/document/source.h"
#include "topology/cluster.h"

namespace sim::areal {
namespace {

/// SGLang sizes its batch by its cache, up to this.
constexpr int kMostSglangRequests = 4096;

Settings read_settings(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  Settings settings(source);
  const Node document = parse_yaml(source);
  if (!document.is_map())
    throw InvalidInput(document.position, "",
                       "expected an AReaL config: a map with the keys actor, rollout and gconfig");
  settings.add_tree(document);
  if (settings.has("defaults"))
    throw settings.error_at(
        "defaults", "this builds on other files; import the whole config that AReaL saves with a trial");
  for (const auto& [key, value] : options.environment) {
    // No script takes variables here, so any that is not the machine's is a key.
    if (!describes_the_machine(key)) settings.set(key, value, {source});
  }
  apply_given_overrides(settings, options.arguments, options);
  return settings;
}

class JobImporter {
 public:
  JobImporter(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : s_(read_settings(source, options)), draft_("areal", s_, options) {}

  Imported import() {
    if (s_.has("teacher")) throw s_.error_at("teacher", "distillation from a teacher is not supported");
    const bool has_reference = s_.number("actor.kl_ctl", kUsualKlCoefficient) > 0 && s_.has("ref");
    const bool has_critic = s_.has("critic");
    const bool decouples = s_.flag("actor.use_decoupled_loss", false);
    const bool recomputes = s_.flag("actor.recompute_logprob", false) || decouples;
    allocate(has_reference, has_critic);
    const ModelShape actor =
        draft_.add_model("actor", "actor.path", Head::lm,
                         s_.flag("actor.use_lora", false) ? s_.count("actor.lora_rank", 32) : 0);
    add_workload();
    find_stream();
    add_generation(actor);
    std::vector<std::vector<std::pair<std::string, std::string>>> stages{
        {{"generate", "actor"}}, {}, {{"train", "actor"}}};
    const auto add_scoring = [&](const std::string& rpc, const std::string& role, Node entry) {
      stages[1].emplace_back(rpc, role);
      draft_.section("placement").set(rpc, std::move(entry));
    };
    draft_.section("placement").set("train", pass_entry("actor", actor));
    if (recomputes) add_scoring("old_log_prob", "actor", Node::map({{"like", Node::text("train")}}));
    if (has_reference)
      add_scoring(
          "ref_log_prob", "ref",
          pass_entry("ref", draft_.add_model("ref", s_.first_of({"ref.path", "actor.path"}), Head::lm, 0)));
    if (has_critic) {
      draft_.section("placement")
          .set("train_critic",
               pass_entry("critic", draft_.add_model("critic", s_.first_of({"critic.path", "actor.path"}),
                                                     Head::value, 0)));
      add_scoring("values", "critic", Node::map({{"like", Node::text("train_critic")}}));
      stages[2].emplace_back("train_critic", "critic");
    }
    draft_.set_rpcs(has_critic ? "ppo" : "grpo", stages);
    if (const int minibatches = s_.count("critic.ppo_n_minibatches", 4);
        has_critic && minibatches != minibatches_)
      set_at(draft_.section("rpcs"), {"train_critic", "workload", "minibatches"}, Node::integer(minibatches));
    if (stream_) draft_.set_stream(*stream_);
    add_sync(actor.lora_rank > 0);
    expect_refusals(actor.lora_rank);
    list_unmodelled(has_reference);
    return draft_.finished();
  }

 private:
  std::vector<Engine> engines_at(const std::string& key) {
    try {
      return parse_allocation(s_.text(key));
    } catch (const BadValue& error) {
      throw s_.error_at(key, error.what());
    }
  }

  /// The reference and the critic fall back to the actor's.
  Execution engine_of(const std::string& role) {
    const std::string key = role + ".backend";
    if (s_.text(key).empty()) {
      if (role == "rollout" || role == "actor")
        throw s_.error_at(key, "an RL job needs this engine; a job without generation is not imported");
      return engines_.at("actor");
    }
    const std::vector<Engine> parsed = engines_at(key);
    if (parsed.size() > 1) throw s_.error_at(key, "this key holds one engine, with no + or |");
    return parsed.front().execution;
  }

  /// No engine spans more nodes than it must, unless the cluster has no room for that.
  void place_apart(const std::vector<std::string>& roles, int first_free, int node) {
    std::vector<int> sizes{first_free};
    for (const std::string& role : roles) sizes.push_back(engines_.at(role).mesh.size());
    std::vector<int> firsts = first_devices_of_pools(sizes, node);
    const std::int64_t devices = std::int64_t{s_.count("cluster.n_nodes", kMostDevices)} * node;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (firsts[index] + sizes[index] > devices)
        std::exclusive_scan(sizes.begin(), sizes.end(), firsts.begin(), 0);
    }
    for (std::size_t index = 0; index < roles.size(); ++index) {
      Mesh& mesh = engines_.at(roles[index]).mesh;
      mesh = mesh.moved_to(firsts[index + 1]);
    }
  }

  /// Moves each role to its target's devices, once the target is in its own place.
  void join(std::vector<std::pair<std::string, std::string>> waiting) {
    while (!waiting.empty()) {
      const auto next = std::ranges::find_if(waiting, [&](const auto& one) {
        return engines_.contains(one.second) &&
               std::ranges::none_of(waiting, [&](const auto& other) { return other.first == one.second; });
      });
      if (next == waiting.end())
        throw s_.error_at(waiting.front().first + ".scheduling_strategy.target",
                          "expected another engine of this job: actor, critic, ref or rollout");
      Mesh& mesh = engines_.at(next->first).mesh;
      mesh = mesh.moved_to(engines_.at(next->second).mesh.first_device());
      waiting.erase(next);
    }
  }

  std::string sync_mode() { return s_.text("actor.weight_update_mode", "xccl"); }
  bool is_colocated() const { return engines_.at("rollout").mesh.overlaps(engines_.at("actor").mesh); }

  /// An engine's own string wins over allocation_mode.
  void allocate(bool has_reference, bool has_critic) {
    const bool is_per_engine = !s_.text("actor.backend").empty();
    int devices = 0;
    if (!is_per_engine && s_.text("allocation_mode").empty())
      throw s_.error_at("actor.backend", "expected this key, or allocation_mode, as in fsdp:d4");
    for (const Engine& engine : is_per_engine ? std::vector<Engine>() : engines_at("allocation_mode")) {
      engines_.emplace(
          is_engine(engine.execution.backend) ? "rollout" : (engine.name.empty() ? "actor" : engine.name),
          engine.execution);
      devices = engine.execution.mesh.last_device() + 1;
    }
    s_.raw("allocation_mode");
    std::vector<std::string> apart;
    std::vector<std::pair<std::string, std::string>> joining;
    for (const std::string role : {"actor", "rollout", "critic", "ref"}) {
      if (engines_.contains(role) || (role == "ref" && !has_reference) || (role == "critic" && !has_critic))
        continue;
      engines_.emplace(role, engine_of(role));
      // The old launchers keep every trainer on the actor's devices. awex colocates whatever the strategy
      // says.
      const bool shares = s_.text(role + ".scheduling_strategy.type",
                                  is_per_engine ? "separation" : "colocation") == "colocation";
      const std::string target = s_.text(role + ".scheduling_strategy.target", "actor");
      if (role == "rollout" && sync_mode() == "awex") {
        joining.emplace_back(role, "actor");
      } else if (shares && role != "actor") {
        joining.emplace_back(role, target);
      } else {
        apart.push_back(role);
      }
    }
    if (!engines_.contains("actor") || !is_engine(engines_.at("rollout").backend))
      throw s_.error_at("rollout.backend", "expected sglang or vllm");
    const int node = s_.count("cluster.n_gpus_per_node", 8);
    place_apart(apart, devices, node);
    join(std::move(joining));
    for (const auto& [role, execution] : engines_)
      devices = std::max(devices, execution.mesh.last_device() + 1);
    const int nodes = s_.count("cluster.n_nodes", static_cast<int>(divide_rounding_up(devices, node)));
    if (devices > std::int64_t{nodes} * node)
      throw s_.error_at("cluster.n_nodes", fmt::format("the engines need {} GPUs, and the cluster has {}",
                                                       devices, std::int64_t{nodes} * node));
    draft_.section("cluster").set("nodes", Node::integer(nodes));
    set_unless(draft_.section("cluster"), "devices_per_node", node, 8);
  }

  void add_workload() {
    constexpr int kAssumedPromptCap = 1024;
    Node& workload = draft_.section("workload");
    workload.set("prompts", Node::integer(prompts_ = s_.count("train_dataset.batch_size", 1)));
    set_unless(workload, "samples_per_prompt", samples_ = s_.count("gconfig.n_samples", 1), 1);
    set_unless(workload, "minibatches", minibatches_ = s_.count("actor.ppo_n_minibatches", 4), 1);
    const int prompt = s_.count("train_dataset.max_length", kAssumedPromptCap);
    if (!s_.has("train_dataset.max_length"))
      draft_.assume("workload.prompt_length.max", std::to_string(prompt));
    const int response = std::min(s_.count("gconfig.max_new_tokens", 16384),
                                  std::max(1, s_.count("gconfig.max_tokens", 32768) - prompt));
    longest_ = prompt + response;
    draft_.set_lengths(
        prompt, response,
        s_.flag("gconfig.ignore_eos", false) || s_.count("gconfig.min_new_tokens", 0, 0) >= response);
  }

  /// See infra/staleness_manager.py. A job that is on-policy and starts its whole batch at once needs no
  /// stream.
  void find_stream() {
    const std::string key = "rollout.max_head_offpolicyness";
    const bool has_no_limit = s_.number(key, 0) >= kVersionsOutOfReach;
    const int groups = s_.count("rollout.max_concurrent_rollouts", prompts_);
    const Stream stream{.ahead = has_no_limit ? std::nullopt : std::optional<double>(s_.count(key, 0, 0)),
                        .concurrency = static_cast<int>(
                            std::min<std::int64_t>(std::int64_t{samples_} * groups, kMostSequences))};
    if (stream.ahead != 0 || groups < prompts_) stream_ = stream;
    if (const int gate = s_.count("rollout.consumer_batch_size", prompts_); gate != prompts_) {
      draft_.list_as_not_modelled("rollout.consumer_batch_size", std::to_string(gate));
      draft_.keep_unstated("rollout.consumer_batch_size", std::to_string(gate));
    }
  }

  static Node grid_entry(const Execution& e) {
    Node entry =
        Node::map({{"mesh", Node::text(e.mesh.to_string())}, {"backend", Node::text(name_of(e.backend))}});
    set_unless(entry, "tp", e.tp, 1);
    set_unless(entry, "pp", e.pp, 1);
    set_unless(entry, "cp", e.cp, 1);
    return entry;
  }

  void add_generation(const ModelShape& shape) {
    const Execution& e = engines_.at("rollout");
    const bool is_sglang = e.backend == Backend::sglang;
    Node entry = grid_entry(e);
    const std::int64_t in_flight =
        std::int64_t{samples_} * s_.count("rollout.max_concurrent_rollouts", prompts_);
    const int most = is_sglang
                         ? s_.count("sglang.max_running_requests",
                                    static_cast<int>(std::min<std::int64_t>(kMostSglangRequests, in_flight)))
                         : s_.count("vllm.max_num_seqs", 256);
    entry.set(
        "memory_fraction",
        Node::real(s_.number(is_sglang ? "sglang.mem_fraction_static" : "vllm.gpu_memory_utilization", 0.9)));
    // A stream's requests end at different times, so one replica may have more than its share.
    set_unless(entry, "max_sequences",
               stream_ ? most : std::min<std::int64_t>(most, divide_rounding_up(in_flight, e.dp)), 256);
    if (s_.flag(is_sglang ? "sglang.disable_cuda_graph" : "vllm.enforce_eager", false)) {
      entry.set("cuda_graph", Node::boolean(false));
    } else if (is_sglang) {
      set_unless(entry, "cuda_graph",
                 std::max(s_.count("sglang.cuda_graph_max_bs", 0), s_.largest_count("sglang.cuda_graph_bs")),
                 0);
    }
    if (s_.flag(is_sglang ? "sglang.disable_radix_cache" : "vllm.no_enable_prefix_caching", true))
      entry.set("prefix_cache", Node::boolean(false));
    if (is_sglang) {
      set_unless(entry, "max_batched_tokens", s_.count("sglang.max_prefill_tokens", 32768), 8192);
      set_unless(entry, "ep", shape.experts > 0 ? s_.count("sglang.ep_size", 1) : 1, 1);
      if (s_.flag("sglang.enable_dp_attention", false) && e.tp > 1)
        entry.set("attention_dp", Node::boolean(true));
      if (s_.text("sglang.kv_cache_dtype").starts_with("fp8")) entry.set("kv_precision", Node::text("fp8"));
    } else if (const int context = s_.count("vllm.max_model_len", 32768); context > longest_) {
      entry.set("max_model_len", Node::integer(context));
    }
    if (is_colocated()) entry.set("offload", Node::boolean(true));
    draft_.section("placement").set("generate", entry);
  }

  /// Up to 1.0.4 the shards are stored in `dtype`. After that, optimizer_dtype decides, and is float32 by
  /// default.
  void add_fsdp_storage(Node& entry, const std::string& role) {
    const std::string stored = s_.text(role + ".optimizer_dtype");
    if (mentions(stored, {"16$"})) entry.set("master_precision", Node::text("bf16"));
    if (stored.empty() && role == "actor")
      draft_.assume("placement.train.master_precision",
                    "fp32, though AReaL up to 1.0.4 stores its shards in bf16");
    if (s_.flag(role + ".fsdp.offload_params", false)) entry.set("cpu_optimizer", Node::boolean(true));
  }

  /// With both keys, n_mbs is the least count. It decides if the budget holds so many of the longest
  /// sequences.
  void size_micro_batch(Node& entry, const std::string& role) {
    const int minibatches = role == "ref" ? 1 : s_.count(role + ".ppo_n_minibatches", 4);
    const std::int64_t share =
        divide_rounding_up(std::int64_t{prompts_} * samples_ / minibatches, engines_.at(role).dp);
    const int tokens = s_.count(role + ".mb_spec.max_tokens_per_mb", 0);
    const int count = s_.count(role + ".mb_spec.n_mbs", 1);
    const int held = tokens / longest_;
    if (tokens == 0) {
      entry.set("micro_batch", Node::integer(divide_rounding_up(share, count)));
      if (minibatches > 1)
        draft_.note(
            fmt::format("{} is taken to infer in micro-batches of its training's size, though n_mbs makes "
                        "them {} times as large",
                        role, minibatches));
    } else if (held > 0 && tokens % longest_ == 0 && held <= share &&
               divide_rounding_up(share, held) == count) {
      entry.set("micro_batch", Node::integer(held));
    } else {
      entry.set("micro_tokens", Node::integer(tokens));
      if (count > 1) draft_.list_as_not_modelled(role + ".mb_spec.n_mbs", std::to_string(count));
    }
  }

  /// A colocated sync goes through the file system, unless it has awex.
  void add_sync(bool has_adapters) {
    const std::string mode = sync_mode();
    draft_.keep_unstated("actor.weight_update_mode", mode);
    if (mode == "awex")
      set_at(draft_.section("calibration"), {"areal", "colocated_sync_uses_files"}, Node::integer(0));
    if (mode == "disk" && !is_colocated() && !has_adapters)
      draft_.list_as_not_modelled("actor.weight_update_mode", mode);
  }

  /// See _validate_cfg in trainer/rl_trainer.py, and the examples with LoRA.
  void expect_refusals(int lora_rank) {
    const auto needs = [&](bool is_needed, const std::string& key, std::string_view what) {
      if (!s_.flag(key, false) && is_needed)
        draft_.expect_refusal(fmt::format("{} needs {}=True", what, key));
    };
    const bool is_sglang = engines_.at("rollout").backend == Backend::sglang;
    const std::string engine = is_sglang ? "sglang." : "vllm.";
    bool offloads = is_colocated() && sync_mode() != "awex";
    for (const auto& [role, execution] : engines_) {
      offloads |= s_.flag(role + ".offload", false);
      // The default is 1, so only a null that is written turns it off.
      const std::string layers = role + ".megatron.recompute_num_layers";
      const bool is_selective = execution.backend == Backend::megatron &&
                                s_.flag(role + ".gradient_checkpointing", false) &&
                                s_.text(role + ".megatron.recompute_granularity") == "selective";
      if (is_selective && (s_.has(layers) || std::ranges::count(s_.keys(), layers) == 0))
        draft_.expect_refusal(fmt::format("selective recomputation needs {}=null", layers));
      for (const std::string name : {"experiment_name", "trial_name", "path"}) {
        if ((role == "ref" || role == "critic") && s_.has("experiment_name") &&
            !s_.has(fmt::format("{}.{}", role, name)))
          draft_.expect_refusal(fmt::format("{}.{} is missing", role, name));
      }
    }
    needs(offloads, "enable_offload", "offloading, which colocation implies,");
    needs(is_colocated(), engine + (is_sglang ? "enable_memory_saver" : "enable_sleep_mode"),
          "an engine that sleeps");
    needs(engines_.contains("critic"), "critic.is_critic", "a critic");
    if (is_colocated() && sync_mode() == "xccl")
      draft_.expect_refusal("colocation needs actor.weight_update_mode=disk, or awex");
    for (const std::string& key : {std::string("rollout.use_lora"), engine + "enable_lora"})
      needs(lora_rank > 0, key, "LoRA");
    if (lora_rank == 0 && s_.flag("rollout.use_lora", false))
      draft_.expect_refusal("rollout.use_lora needs actor.use_lora=True");
    if (lora_rank > s_.count(engine + "max_lora_rank", is_sglang ? 0 : 16))
      draft_.expect_refusal(fmt::format("{}max_lora_rank is below actor.lora_rank", engine));
    if (lora_rank > 0 && engines_.at("actor").backend == Backend::megatron &&
        s_.text("actor.megatron.bridge_type") != "megatron-bridge")
      draft_.expect_refusal("LoRA on Megatron needs actor.megatron.bridge_type=megatron-bridge");
    if (!is_sglang) return;
    if (s_.count("sglang.context_length", 32768) < longest_)
      draft_.expect_refusal("sglang.context_length is below the longest sequence");
    if (const int ranks = s_.count("sglang.dp_size", 1);
        ranks > 1 || s_.flag("sglang.enable_dp_attention", false))
      draft_.keep_unstated("sglang.dp_size", std::to_string(ranks));
  }

  Node pass_entry(const std::string& role, const ModelShape& shape) {
    const Execution& e = engines_.at(role);
    const bool trains = role != "ref";
    Node entry = grid_entry(e);
    if (e.backend == Backend::fsdp && e.cp > 1) entry.set("cp_mode", Node::text("ulysses"));
    if (shape.experts > 0) {
      set_unless(entry, "ep", e.ep, 1);
      set_unless(entry, "etp", e.etp, e.tp);
    }
    const int vpp = e.pp > 1 ? s_.count(role + ".megatron.virtual_pipeline_parallel_size", 1) : 1;
    set_unless(entry, "vpp", vpp, 1);
    if (shape.layers % (std::int64_t{e.pp} * vpp) != 0) entry.set("stage_layers", Node::text("auto"));
    size_micro_batch(entry, role);
    if (s_.flag(role + ".gradient_checkpointing", false) && trains) {
      std::vector<std::string> left_out;
      const Node recompute = e.backend == Backend::fsdp
                                 ? Node::text("full")
                                 : read_megatron_recompute(s_, role + ".megatron.", "full", left_out);
      if (!recompute.is_null()) entry.set("recompute", recompute);
      for (std::string& note : left_out) draft_.note(std::move(note));
    }
    const bool has_16_bit_gradients = e.backend == Backend::fsdp
                                          ? s_.text(role + ".grad_reduce_dtype") == "bfloat16"
                                          : !s_.flag(role + ".megatron.ddp.grad_reduce_in_fp32", true);
    if (trains && has_16_bit_gradients) entry.set("gradient_precision", Node::text("bf16"));
    if (e.backend == Backend::fsdp) add_fsdp_storage(entry, role);
    if (mentions(s_.raw(role + ".scheduling_spec").value_or(""),
                 {"PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True",
                  "PYTORCH_CUDA_ALLOC_CONF: \"expandable_segments:True"}))
      entry.set("expandable_segments", Node::boolean(true));
    if (trains && e.backend == Backend::megatron &&
        !s_.flag(role + ".megatron.ddp.use_distributed_optimizer", true))
      entry.set("zero", Node::integer(0));
    // Colocation always offloads the actor.
    if (s_.flag(role + ".offload", false) || (role == "actor" && is_colocated()))
      entry.set("offload", Node::boolean(true));
    return entry;
  }

  void list_unmodelled(bool has_reference) {
    const std::string_view other_engine =
        engines_.at("rollout").backend == Backend::sglang ? "^vllm." : "^sglang.";
    for (const auto& [key, value] : s_.unread()) {
      // A workflow's own code decides what its turns are.
      if (mentions(key, {"max_turns$", "^econfig.max_steps$"}))
        draft_.assume("workload.turns", fmt::format("1, though {} is {}", key, value));
      const bool is_in_a_worker =
          mentions(key, {"^actor.", "^ref.", "^critic.", "^sglang.", "^vllm.", "^rollout.", "^gconfig.",
                         "^enable_offload$", "^dynamic_bs$"});
      const bool is_harmless =
          mentions(key, {"_name$",         "path$",     "fileroot",  "seed",    "optimizer.",
                         "scheduling_",    "reward",    "_norm.",    "clip",    "temperature",
                         "top_",           "tokenizer", "sampling.", "dropout", "kl_",
                         "discount",       "gae_",      "timeout",   "log_",    "agent.",
                         "max_new_tokens", "model$",    "is_critic", "greedy",  "packing_algorithm",
                         "context_length", "lora",      "peft",      "sapo",    other_engine});
      const bool is_usual =
          mentions(lower_case(value), {"^false$", "^0$", "^$", "^bfloat16$", "^float32$", "^xccl$", "^[]$"});
      if (is_in_a_worker && !is_harmless && !is_usual && (has_reference || !key.starts_with("ref.")))
        draft_.list_as_not_modelled(key, value);
    }
  }

  Settings s_;
  Draft draft_;
  std::map<std::string, Execution> engines_;  ///< By role.
  std::optional<Stream> stream_;
  int prompts_ = 0;
  int samples_ = 0;
  int minibatches_ = 0;
  int longest_ = 0;
};

}  // namespace

Likeness recognise(const std::shared_ptr<const Source>& source) {
  return mentions(source->text, {"\ngconfig:", "^gconfig:", "allocation_mode:"}) ? Likeness::strong
                                                                                 : Likeness::none;
}

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::areal
