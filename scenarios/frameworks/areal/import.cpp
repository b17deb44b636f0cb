// Keys and defaults are those of AReaL at cbff54d.
#include "scenarios/frameworks/areal/areal.h"
#include "scenarios/frameworks/areal/caveats.h"
#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/inheritance.h"
#include "scenarios/frameworks/common/megatron.h"

namespace sim::areal {
namespace {

/// SGLang sizes its batch by its cache, up to this.
constexpr int kMostSglangRequests = 4096;

Settings read_settings(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  Settings settings(source);
  if (const Node document = parse_yaml(source); !document.is_map())
    throw InvalidInput(document.position, "",
                       "expected an AReaL config: a map with the keys actor, rollout and gconfig");
  settings.add_tree(compose_hydra_config(source, options.consulted->files));
  settings.use_environment(options.environment, options.consulted->variables);
  for (const auto& [key, value] : options.environment) {
    // No script takes variables here, so any that neither the machine nor an oc.env has is a key.
    if (!describes_the_machine(key) && !options.consulted->variables.contains(key))
      settings.set(key, value, {source});
  }
  apply_given_overrides(settings, options.arguments, options);
  settings.expand_references_to_maps();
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
    const bool recomputes = recomputes_log_probs();
    engines_ = allocate_engines(s_, draft_, has_reference, has_critic);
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
    expect_refusals(s_, engines_, actor.lora_rank, longest_, draft_);
    list_unmodelled(s_, engines_, draft_);
    return draft_.finished();
  }

 private:
  /// See should_compute_prox_logp in api/cli_args.py.
  bool recomputes_log_probs() {
    const bool is_asked_for = s_.flag("actor.recompute_logprob", false);
    const std::string method = s_.text("actor.prox_logp_method");
    return s_.flag("actor.use_decoupled_loss", false) ? method != "loglinear" && method != "reuse_train_logp"
                                                      : is_asked_for;
  }

  void add_workload() {
    constexpr int kAssumedPromptCap = 1024;
    Node& workload = draft_.section("workload");
    workload.set("prompts", Node::integer(prompts_ = s_.count("train_dataset.batch_size", 1)));
    set_unless(workload, "samples_per_prompt", samples_ = s_.count("gconfig.n_samples", 1), 1);
    set_unless(workload, "minibatches", minibatches_ = s_.count("actor.ppo_n_minibatches", 4), 1);
    int prompt = s_.count("train_dataset.max_length", kAssumedPromptCap);
    if (!s_.has("train_dataset.max_length"))
      draft_.assume("workload.prompt_length.max", std::to_string(prompt));
    const int new_tokens = s_.count("gconfig.max_new_tokens", 16384);
    const int response = std::min(new_tokens, std::max(1, s_.count("gconfig.max_tokens", 32768) - prompt));
    if (response < new_tokens)
      draft_.note(fmt::format("gconfig.max_tokens cuts responses short; they are taken to end by {} tokens",
                              response));
    // A longer sequence stops the job, so a job that runs has none: see ffd_allocate in utils/seqpack.py.
    const std::string budget_key = "actor.mb_spec.max_tokens_per_mb";
    if (const int budget = s_.count(budget_key, 0); budget > response && budget < prompt + response) {
      prompt = budget - response;
      draft_.note(
          fmt::format("prompts are taken to end by {} tokens, since AReaL stops at a sequence above {}={}",
                      prompt, budget_key, budget));
    }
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
      const int prefill = s_.count("sglang.max_prefill_tokens", 32768);
      const int chunk = s_.count("sglang.chunked_prefill_size", -1, -1);
      set_unless(entry, "max_batched_tokens", chunk > 0 ? std::min(chunk, prefill) : prefill, 8192);
      if (const int ep = s_.count("sglang.ep_size", 1); shape.experts > 0) set_unless(entry, "ep", ep, 1);
      if (s_.flag("sglang.enable_dp_attention", false))
        split_attention(entry, sglang_schedulers(s_, draft_, "sglang.dp_size", 1, entry));
      if (s_.text("sglang.kv_cache_dtype").starts_with("fp8")) entry.set("kv_precision", Node::text("fp8"));
    } else if (const int context = s_.count("vllm.max_model_len", 32768); context > longest_) {
      entry.set("max_model_len", Node::integer(context));
    }
    // The engine loads the actor's checkpoint: see _validate_fp8_consistency in engine/megatron_engine.py.
    if (computes_in_fp8("actor")) entry.set("precision", Node::text("fp8"));
    if (engines_.are_colocated()) entry.set("offload", Node::boolean(true));
    draft_.section("placement").set("generate", entry);
  }

  bool computes_in_fp8(const std::string& role) {
    return engines_.at(role).backend == Backend::megatron && s_.has(role + ".megatron.fp8_config");
  }

  /// A role without a string of its own has the actor's.
  bool is_on_archon(const std::string& role) {
    const std::string actors = s_.text("actor.backend", s_.text("allocation_mode"));
    return mentions(s_.text(role + ".backend", actors), {"archon"});
  }

  /// Archon is FSDP2 around layers of its own, which it stores in `dtype`: see experimental/engine/.
  void add_archon(Node& entry, const std::string& role, bool checkpoints) {
    draft_.note("Archon is taken as AReaL's FSDP2, with its layers and its kernels");
    if (s_.text(role + ".dtype") != "float32") entry.set("master_precision", Node::text("bf16"));
    if (s_.flag(role + ".archon.offload_params", false)) entry.set("cpu_optimizer", Node::boolean(true));
    const std::string mode = s_.text(role + ".archon.ac_mode", "selective");
    if (!checkpoints || mode == "none") return;
    entry.set("recompute", Node::text("full"));
    if (mode != "full") draft_.note(fmt::format("{}.archon.ac_mode={} is taken as full", role, mode));
  }

  /// Up to 1.0.4 the shards are stored in `dtype`. After that, optimizer_dtype decides, and is float32 by
  /// default.
  void add_fsdp(Node& entry, const std::string& role, bool checkpoints) {
    if (checkpoints) entry.set("recompute", Node::text("full"));
    if (role != "ref" && s_.text(role + ".grad_reduce_dtype") == "bfloat16")
      entry.set("gradient_precision", Node::text("bf16"));
    const std::string stored = s_.text(role + ".optimizer_dtype");
    if (mentions(stored, {"16$"})) entry.set("master_precision", Node::text("bf16"));
    if (stored.empty() && role == "actor")
      draft_.assume("placement.train.master_precision",
                    "fp32, though AReaL up to 1.0.4 stores its shards in bf16");
    if (s_.flag(role + ".fsdp.offload_params", false)) entry.set("cpu_optimizer", Node::boolean(true));
  }

  void add_megatron(Node& entry, const std::string& role, bool checkpoints) {
    const std::string prefix = role + ".megatron.";
    if (computes_in_fp8(role)) {
      entry.set("precision", Node::text("fp8"));
      s_.raw(prefix + "fp8_config.mode");
    }
    if (role == "ref") return;
    std::vector<std::string> left_out;
    const Node recompute = read_megatron_recompute(s_, prefix, "full", left_out);
    if (checkpoints && !recompute.is_null()) {
      entry.set("recompute", recompute);
      for (std::string& note : left_out) draft_.note(std::move(note));
    }
    if (!s_.flag(prefix + "ddp.grad_reduce_in_fp32", true))
      entry.set("gradient_precision", Node::text("bf16"));
    if (!s_.flag(prefix + "ddp.use_distributed_optimizer", true)) entry.set("zero", Node::integer(0));
    if (s_.flag(prefix + "ddp.overlap_grad_reduce", false)) entry.set("dp_overlap", Node::boolean(true));
  }

  /// A config has the variable inside a list, and an override names the list's first item.
  bool expands_segments(const std::string& role) {
    return mentions(s_.raw(fmt::format("{}.{}", role, kAllocatorKey)).value_or(""),
                    {"expandable_segments:True"}) ||
           mentions(s_.raw(role + ".scheduling_spec").value_or(""),
                    {"PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True",
                     "PYTORCH_CUDA_ALLOC_CONF: \"expandable_segments:True"});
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
    const std::string mode = sync_mode(s_);
    draft_.keep_unstated("actor.weight_update_mode", mode);
    if (mode == "awex" && engines_.are_colocated())
      set_at(draft_.section("calibration"), {"areal", "colocated_sync_uses_files"}, Node::integer(0));
    if (mode == "disk" && !engines_.are_colocated() && !has_adapters)
      draft_.list_as_not_modelled("actor.weight_update_mode", mode);
  }

  Node pass_entry(const std::string& role, const ModelShape& shape) {
    const Execution& e = engines_.at(role);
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
    const bool checkpoints = s_.flag(role + ".gradient_checkpointing", false) && role != "ref";
    if (e.backend == Backend::megatron) {
      add_megatron(entry, role, checkpoints);
    } else {
      is_on_archon(role) ? add_archon(entry, role, checkpoints) : add_fsdp(entry, role, checkpoints);
    }
    if (expands_segments(role)) entry.set("expandable_segments", Node::boolean(true));
    // Colocation always offloads the actor.
    if (s_.flag(role + ".offload", false) || (role == "actor" && engines_.are_colocated()))
      entry.set("offload", Node::boolean(true));
    return entry;
  }

  Settings s_;
  Draft draft_;
  Engines engines_;
  std::optional<Stream> stream_;
  int prompts_ = 0;
  int samples_ = 0;
  int minibatches_ = 0;
  int longest_ = 0;
};

}  // namespace

Likeness recognise(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  if (mentions(text, {"\ngconfig:", "^gconfig:", "\"gconfig\":", "allocation_mode:", "max_head_offpolicyness",
                      "timeperf/train_step"}))
    return Likeness::strong;
  if (!mentions(text, {"\ndefaults:", "^defaults:"})) return Likeness::none;
  // A config may change so little that only its parents tell.
  try {
    NamedFiles files;
    return compose_hydra_config(source, files).find("gconfig") != nullptr ? Likeness::strong : Likeness::none;
  } catch (const InvalidInput&) {
    return mentions(text, {"\ntrial_name:", "\nactor:"}) ? Likeness::some : Likeness::none;
  }
}

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::areal
