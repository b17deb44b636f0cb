// Flags and defaults are those of slime at 624b824, in utils/arguments.py.
#include "scenarios/frameworks/common/log.h"
#include "scenarios/frameworks/common/logged_device.h"
#include "scenarios/frameworks/common/rules.h"
#include "scenarios/frameworks/slime/flag_names.h"
#include "scenarios/frameworks/slime/model_flags.h"
#include "scenarios/frameworks/slime/placements.h"
#include "scenarios/frameworks/slime/slime.h"
#include "sim/base/quantity_text.h"

namespace sim::slime {
namespace {

class JobImporter {
 public:
  JobImporter(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : options_(options),
        input_(read_launch(source, options)),
        s_(input_.settings),
        draft_("slime", s_, options) {}

  Imported import() {
    for (const std::string& note : input_.notes) draft_.note(note);
    refuse_other_jobs();
    find_release();
    if (input_.is_a_log) add_logged_device(s_.source().text, draft_);
    const bool penalises = s_.number("kl-coef", 0) != 0;
    const bool has_reference = s_.flag("use-kl-loss", false) || penalises;
    has_critic_ = s_.text("advantage-estimator") == "ppo";
    const ModelShape shape = add_models(s_, options_, has_reference, has_critic_, draft_);
    allocate();
    Node trainer = trainer_entry(s_, shape, draft_);
    add_workload(trainer);
    find_release_by_the_timers();
    find_stream();
    add_generation(shape);
    add_passes(std::move(trainer), has_reference);
    add_sync();
    list_what_is_code();
    expect_refusals(penalises);
    list_unread_flags(input_, draft_);
    return draft_.finished();
  }

 private:
  bool before(const Release& release) const { return release_ && *release_ < release; }

  void refuse_other_jobs() {
    for (const std::string key : {"debug-train-only", "debug-rollout-only", "load-debug-rollout-data"}) {
      if (s_.raw(key)) throw s_.error_at(key, "a job that only trains or only generates is not imported");
    }
    if (s_.text("loss-type") == "sft_loss")
      throw s_.error_at("loss-type", "supervised training is not imported");
    if (s_.raw("rollout-external-engine-addrs"))
      throw s_.error_at(
          "rollout-external-engine-addrs",
          "engines that slime does not start are not imported; give --rollout-num-gpus in its place");
  }

  /// Only a few flags tell a release, by having been removed.
  void find_release() {
    release_ = draft_.chosen_release();
    if (!release_ && !input_.is_of_miles &&
        (s_.has("critic-num-nodes") || s_.has("critic-num-gpus-per-node")))
      release_ = Release{0, 2, 4};
    if (!draft_.chosen_release() && s_.text("train-backend") == "fsdp")
      release_ = s_.count("context-parallel-size", 1) > 1 ? Release{0, 2, 0} : Release{0, 2, 2};
    if (release_) draft_.section("software").set("slime", Node::text(release_text(*release_)));
    if (input_.is_of_miles) draft_.note("this is a job of miles, which is taken to behave as slime does");
  }

  /// 0.2 renamed the timer of a step, and 0.3 began to skip a pass.
  void find_release_by_the_timers() {
    if (release_ || !input_.is_a_log || input_.is_of_miles || has_critic_) return;
    const std::string_view log = s_.source().text;
    if (mentions(log, {"'perf/total_train_time'"})) {
      release_ = Release{0, 1, 0};
    } else if (mentions(log, {"'perf/log_probs_time'"}) && !needs_a_forward_pass()) {
      release_ = Release{0, 2, 4};
    } else {
      return;
    }
    draft_.section("software").set("slime", Node::text(release_text(*release_)));
    draft_.assume("software.slime", release_text(*release_) + ", the last that has this log's timers");
  }

  int devices_of(const std::string& role, int nodes, int per_node) {
    const std::int64_t devices =
        std::int64_t{s_.count(role + "-num-nodes", nodes)} * s_.count(role + "-num-gpus-per-node", per_node);
    if (devices > kMostDevices)
      throw s_.error_at(role + "-num-nodes", fmt::format("expected at most {} GPUs", kMostDevices));
    return static_cast<int>(devices);
  }

  /// The pools follow each other in one packed placement group: see ray/placement_group.py.
  void allocate() {
    const int nodes = s_.count("actor-num-nodes", 1);
    const int per_node = s_.count("actor-num-gpus-per-node", 8);
    actor_devices_ = devices_of("actor", 1, 8);
    const int critic = devices_of("critic", nodes, per_node);
    critic_devices_ = has_critic_ && before({0, 3}) && !input_.is_of_miles ? critic : 0;
    if (has_critic_ && critic_devices_ == 0 && critic != actor_devices_)
      draft_.note("the critic shares the actor's devices, whatever the flags give it");
    is_colocated_ = s_.flag("colocate", false);
    if (!is_colocated_ && !s_.has("rollout-num-gpus"))
      throw s_.error_at("rollout-num-gpus", "slime needs this flag, or --colocate");
    const int trainers = actor_devices_ + critic_devices_;
    engine_devices_ = s_.count("rollout-num-gpus", trainers);
    if (is_colocated_ && (before({0, 3}) || input_.is_of_miles)) engine_devices_ = trainers;
    first_engine_device_ = is_colocated_ ? 0 : trainers;
    const int devices = std::max(trainers, first_engine_device_ + engine_devices_);
    const int node = s_.count(s_.first_of({"num-gpus-per-node", "rollout-num-gpus-per-node"}),
                              nodes > 1 ? per_node : std::min(devices, 8));
    draft_.section("cluster").set("nodes", Node::integer(divide_rounding_up(devices, node)));
    set_unless(draft_.section("cluster"), "devices_per_node", node, 8);
    const int per_engine = s_.count("rollout-num-gpus-per-engine", 1);
    engines_ = std::max(1, engine_devices_ / per_engine);
    if (engine_devices_ > per_engine) engine_devices_ = engines_ * per_engine;
  }

  /// Without a flag for it, Megatron's global batch is one micro-batch on each replica.
  void add_minibatches(const Node& trainer) {
    const std::int64_t sequences = std::int64_t{prompts_} * samples_;
    std::int64_t replicas = actor_devices_;
    for (const std::string_view key : {"tp", "pp", "cp"})
      replicas /= trainer.find(key) != nullptr ? parse_count(trainer.find(key)->scalar) : 1;
    const std::int64_t given = s_.count("global-batch-size", 0);
    std::int64_t batch =
        given > 0 ? given : s_.count("micro-batch-size", 1) * std::max<std::int64_t>(replicas, 1);
    if (const int steps = s_.count("num-steps-per-rollout", 0); steps > 0) {
      batch = sequences / steps;
      if (given > 0 && given != batch)
        draft_.expect_refusal(
            fmt::format("--num-steps-per-rollout makes --global-batch-size {}, not {}", batch, given));
    }
    if (s_.flag("use-dynamic-global-batch-size", false)) batch = sequences;
    if (batch == 0 || batch > sequences)
      throw s_.error_at(
          s_.first_of({"num-steps-per-rollout", "global-batch-size"}),
          fmt::format("an optimizer step needs from 1 to the {} sequences of a rollout", sequences));
    if (sequences % batch != 0)
      draft_.note(
          fmt::format("slime drops the {} sequences that fill no global batch, and they are taken as trained",
                      sequences % batch));
    minibatches_ = sequences / batch;
    set_unless(draft_.section("workload"), "minibatches", minibatches_, 1);
  }

  /// A log tells only the mean prompt of each step, and the cap must leave room above those.
  int longest_prompt() {
    constexpr int kAssumedCap = 1024;
    if (s_.has("rollout-max-prompt-len")) return s_.count("rollout-max-prompt-len", 1);
    double cap = kAssumedCap;
    if (input_.is_a_log) {
      for (const LoggedStep& step : read_steps(s_.source()).steps) cap = std::max(cap, 2 * step.prompts.mean);
    }
    const auto prompt = static_cast<int>(std::min<double>(cap, kLongestLength));
    draft_.assume(
        "workload.prompt_length.max",
        fmt::format("{}{}", prompt, prompt > kAssumedCap ? ", twice the largest mean in the log" : ""));
    return prompt;
  }

  void add_workload(const Node& trainer) {
    if (!s_.has("rollout-batch-size")) throw s_.error_at("rollout-batch-size", "slime needs this flag");
    Node& workload = draft_.section("workload");
    prompts_ = s_.count("rollout-batch-size", 1);
    samples_ = s_.count("n-samples-per-prompt", 1);
    workload.set("prompts", Node::integer(prompts_));
    set_unless(workload, "samples_per_prompt", samples_, 1);
    add_minibatches(trainer);
    const int prompt = longest_prompt();
    int response = s_.count("rollout-max-response-len", draft_.chosen_longest("response_length").value_or(0));
    if (response == 0) response = s_.count("rollout-max-context-len", 0) - prompt;
    if (response <= 0)
      throw s_.error_at("rollout-max-response-len",
                        "nothing caps the responses; add --set workload.response_length.max=TOKENS");
    draft_.set_lengths(prompt, response, false);
  }

  /// Without its command, only a log's timers tell train_async.py from train.py.
  bool log_runs_ahead() {
    if (is_colocated_) return false;
    const bool runs_ahead = std::ranges::any_of(read_steps(s_.source()).steps, &LoggedStep::is_off_policy);
    draft_.note(fmt::format("by the log's timers, the program is taken to be {}",
                            runs_ahead ? "train_async.py" : "train.py"));
    return runs_ahead;
  }

  /// Whole groups are in flight, and they stop once a buffer of finished ones is full. See miles's
  /// rollout/fully_async_rollout.py.
  Stream stream_of_miles(int most_requests) {
    const int samples = s_.count("async-max-concurrent-samples", 0);
    const std::int64_t groups = samples > 0 ? std::max(1, samples / samples_) : prompts_;
    const double buffered = std::max(0.0, s_.number("async-data-buffer-capacity-factor", 2));
    return {.ahead = buffered + static_cast<double>(groups) / prompts_,
            .concurrency = static_cast<int>(std::min<std::int64_t>(groups * samples_, most_requests))};
  }

  /// See rollout/sglang_rollout.py for over-sampling, and rollout/fully_async_rollout.py for the worker that
  /// runs beside training.
  void find_stream() {
    const std::string function = s_.unknowns().as_written(s_.raw("rollout-function-path").value_or(""));
    const bool has_switch = s_.flag("fully-async", false);
    const bool runs_beside = has_switch || mentions(s_.text("rollout-function-path"), {"fully_async"});
    if (!runs_beside && !function.empty() && !function.ends_with("sglang_rollout.generate_rollout"))
      draft_.list_as_not_modelled("--rollout-function-path", function);
    runs_ahead_ = input_.has_defaults ? log_runs_ahead() : mentions(input_.entry, {"train_async"});
    concurrency_ = s_.count("sglang-server-concurrency", kUsualConcurrency);
    const int in_flight =
        static_cast<int>(std::min<std::int64_t>(std::int64_t{concurrency_} * engines_, kMostSequences));
    const int started = s_.count("over-sampling-batch-size", prompts_);
    if (started < prompts_) draft_.expect_refusal("--over-sampling-batch-size is below --rollout-batch-size");
    if (has_switch) {
      stream_ = stream_of_miles(in_flight);
    } else if (runs_beside) {
      stream_ = Stream{.ahead = std::nullopt, .concurrency = in_flight};
    } else if (started > prompts_ && is_colocated_) {
      stream_ = Stream{.ahead = static_cast<double>(started - prompts_) / prompts_,
                       .concurrency = in_flight,
                       .at_sync = s_.flag("partial-rollout", false) ? AtSync::recompute : AtSync::discard};
    } else if (started > prompts_) {
      draft_.list_as_not_modelled("--over-sampling-batch-size", std::to_string(started));
    } else {
      s_.raw("partial-rollout");  // Nothing is left over to resume.
    }
    if (s_.raw("dynamic-sampling-filter-path"))
      draft_.assume("workload.filtered", "0, though the job has a filter");
  }

  bool offloads(const std::string& side) {
    const bool is_off = s_.flag("no-offload-" + side, false);
    const bool is_on = s_.flag("offload-" + side, is_colocated_);
    return s_.flag("offload", false) || (is_on && !is_off);
  }

  void add_generation(const ModelShape& shape) {
    Node entry = engine_entry(s_, shape, concurrency_, draft_);
    entry.set("mesh", range_node(first_engine_device_, engine_devices_));
    if (!stream_ && s_.count("sglang-max-running-requests", 0) > concurrency_)
      entry.set("max_sequences", Node::integer(concurrency_));
    if (offloads("rollout") && !runs_ahead_) entry.set("offload", Node::boolean(true));
    draft_.section("placement").set("generate", entry);
  }

  /// See can_reuse_log_probs_in_loss in backends/megatron_utils/actor.py, which came with 0.3.
  bool needs_a_forward_pass() {
    const bool replays_the_engine = s_.flag("use-rollout-routing-replay", false);
    const bool records_routing = s_.flag("use-routing-replay", false) && !replays_the_engine;
    return minibatches_ > 1 || has_critic_ || records_routing || s_.flag("get-mismatch-metrics", false) ||
           s_.flag("keep-old-actor", false) || s_.flag("use-opd", false) || s_.number("kl-coef", 0) != 0 ||
           s_.text("advantage-estimator") == "gspo" || s_.text("loss-type", "policy_loss") != "policy_loss";
  }

  bool has_old_log_probs() {
    for (const std::string key : {"keep-old-actor", "use-opd"}) {
      if (s_.flag(key, false)) draft_.list_as_not_modelled("--" + key, "true");
    }
    const bool needs_pass = needs_a_forward_pass() || before({0, 3}) || input_.is_of_miles;
    const bool compares = s_.flag("get-mismatch-metrics", false);
    const bool takes_the_engines = s_.flag("use-rollout-logprobs", false) && !compares;
    return !s_.flag("skip-actor-forward-only", false) && needs_pass && !takes_the_engines;
  }

  void add_passes(Node trainer, bool has_reference) {
    Node& placement = draft_.section("placement");
    trainer.set("mesh", range_node(0, actor_devices_));
    if (input_.has_expandable_segments) trainer.set("expandable_segments", Node::boolean(true));
    if (offloads("train") || (has_critic_ && critic_devices_ == 0))
      trainer.set("offload", Node::boolean(true));
    placement.set("train", trainer);
    std::vector<std::vector<std::pair<std::string, std::string>>> stages{
        {{"generate", "actor"}}, {}, {{"train", "actor"}}};
    const auto add_pass = [&](int stage, const std::string& rpc, const std::string& role,
                              const std::string& like) -> Node& {
      stages[stage].emplace_back(rpc, role);
      return placement.set(rpc, Node::map({{"like", Node::text(like)}}));
    };
    if (has_old_log_probs()) add_pass(1, "old_log_prob", "actor", "train");
    // The reference lives on the host, and is copied into the actor's model for its pass.
    if (has_reference) add_pass(1, "ref_log_prob", "ref", "train").set("offload", Node::boolean(true));
    if (has_critic_) {
      Node& critic = add_pass(2, "train_critic", "critic", "train");
      if (critic_devices_ > 0) critic.set("mesh", range_node(actor_devices_, critic_devices_));
      add_pass(1, "values", "critic", "train_critic");
    }
    draft_.set_rpcs(has_critic_ ? "ppo" : "grpo", stages);
    if (stream_) draft_.set_stream(*stream_);
    if (!stream_ && runs_ahead_) set_at(draft_.section("rpcs"), {"generate", "staleness"}, Node::integer(1));
  }

  void add_sync() {
    const double bucket = s_.number("update-weight-buffer-size", kUsualBucket);
    if (bucket != kUsualBucket)
      set_at(draft_.section("calibration"), {"slime", "sync_bucket"},
             Node::text(fmt::format("{}MiB", std::clamp(bucket / (1 << 20), 16.0, 16384.0))));
    for (const auto& [key, usual] : {std::pair("update-weights-interval", "1"),
                                     {"update-weight-mode", "full"},
                                     {"update-weight-transport", "nccl"}}) {
      if (const std::string value = s_.text(key, usual); value != usual)
        draft_.list_as_not_modelled(fmt::format("--{}", key), value);
    }
  }

  void list_what_is_code() {
    if (s_.has("custom-generate-function-path"))
      draft_.assume("workload.turns", "1, though a function of the job's own generates, and may call tools");
    const std::string groups = s_.raw("sglang-config") ? "--sglang-config" : "";
    if (s_.raw("prefill-num-servers") || !groups.empty())
      draft_.note(fmt::format("{} is left out: all engines are taken to be alike, and to prefill and decode",
                              groups.empty() ? "--prefill-num-servers" : groups));
  }

  /// See slime_validate_args in utils/arguments.py, and train_async.py.
  void expect_refusals(bool penalises) {
    const auto is = [&](const std::string& key, std::string_view value) { return s_.raw(key) == value; };
    const auto refuse_if = [&](bool is_broken, std::string_view why) {
      if (is_broken) draft_.expect_refusal(std::string(why));
    };
    refuse_if(runs_ahead_ && is_colocated_, "train_async.py excludes --colocate");
    refuse_if(is("update-weight-mode", "delta") && (is_colocated_ || !is("update-weight-transport", "disk")),
              "--update-weight-mode delta needs --update-weight-transport disk, and excludes --colocate");
    refuse_if(penalises && !shell::Unknowns::any_in(s_.raw("kl-loss-coef").value_or("")) &&
                  s_.number("kl-loss-coef", 0) != 0,
              "only one of --kl-coef and --kl-loss-coef may be above 0");
    refuse_if(is("use-tis", "true") && is("use-rollout-logprobs", "true") &&
                  !input_.custom_keys.contains("use-tis"),
              "--use-tis excludes --use-rollout-logprobs");
    refuse_if(
        s_.text("advantage-estimator").starts_with("reinforce_plus_plus") && !s_.has("normalize-advantages"),
        "REINFORCE++ needs --normalize-advantages");
  }

  const ImportOptions& options_;
  Input input_;
  Settings& s_;
  Draft draft_;
  std::optional<Release> release_;
  std::optional<Stream> stream_;
  bool has_critic_ = false;
  bool is_colocated_ = false;
  bool runs_ahead_ = false;
  int actor_devices_ = 0;
  int critic_devices_ = 0;  ///< It is 0 if the critic shares the actor's.
  int engine_devices_ = 0;
  int first_engine_device_ = 0;
  int engines_ = 0;
  int concurrency_ = 0;  ///< So many requests may be in flight for each engine.
  int prompts_ = 0;
  int samples_ = 0;
  std::int64_t minibatches_ = 0;
};

}  // namespace

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::slime
