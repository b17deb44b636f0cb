// The models, pools and RPCs of a job. See `setup` in algorithms/grpo.py and algorithms/ppo.py.
#include "scenarios/frameworks/nemo_rl/job.h"
#include "scenarios/frameworks/nemo_rl/nemo_rl.h"
#include "topology/cluster.h"

namespace sim::nemo_rl {
namespace {

constexpr std::string_view kRewardModel = "env.reward_model.";

struct DevicePool {
  int first = 0;
  int devices = 0;

  Node mesh() const { return range_node(first, devices); }
};

class JobImporter {
 public:
  JobImporter(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : input_(read_any_form(source, options)),
        s_(input_.settings),
        draft_("nemo-rl", s_, options),
        job_{input_, s_, draft_} {}

  Imported import() {
    for (std::string& note : input_.notes) draft_.note(std::move(note));
    check_kind_of_job();
    job_.is_ppo = s_.has("ppo");
    job_.backend = s_.text(generation_key("backend"), "vllm");
    if (!mentions(job_.backend, {"^vllm$", "^sglang$", "^trtllm$", "^megatron$", "^dynamo$"}))
      throw s_.error_at(generation_key("backend"),
                        fmt::format("the engine {} is not supported", in_quotes(job_.backend)));
    job_.is_colocated = s_.flag(generation_key("colocated.enabled"), true);
    job_.release = settle_release(job_);
    if (input_.is_a_log) add_device_of_log(job_);
    divide_the_cluster();
    const ModelShape actor =
        draft_.add_model("actor", "policy.model_name", Head::lm, lora_rank_of(job_, "policy."));
    add_trained_parts(job_, actor);
    add_context_of_the_model();
    add_workload(job_, context_of_engine(job_));
    const std::optional<Stream> stream = read_stream(job_);
    job_.is_a_stream = stream.has_value();
    place("generate", engine_entry(job_, actor, engines_.mesh()));
    add_policy(actor);
    if (reward_.devices > 0) add_reward_model();
    if (job_.is_ppo) add_critic();
    add_rpcs(stream);
    expect_refusals(job_);
    list_unread(job_);
    return draft_.finished();
  }

 private:
  void check_kind_of_job() {
    for (const std::string other : {"sft", "dpo", "rm", "distillation", "eval"}) {
      if (s_.has(other) && !s_.has("grpo") && !s_.has("ppo"))
        throw s_.error_at(other, "only NeMo RL's GRPO and PPO are imported, and this is another kind of job");
    }
    if (!s_.has("policy") || (!s_.has("grpo") && !s_.has("ppo")))
      throw s_.error_at("", "expected a config of NeMo RL: a map with the keys policy, and grpo or ppo");
    if (s_.flag("on_policy_distillation.enabled", false))
      throw s_.error_at("on_policy_distillation.enabled", "distillation from teachers is not supported");
  }

  /// An engine refuses a context above the model's own, which a job may raise.
  void add_context_of_the_model() {
    const std::string own = "policy.hf_config_overrides.";
    const double stretched = s_.number(own + "rope_scaling.factor", 1) *
                             s_.count(own + "rope_scaling.original_max_position_embeddings", 0);
    const double positions = std::max<double>(stretched, s_.count(own + "max_position_embeddings", 0));
    if (positions >= 1 && positions <= kLongestLength)
      draft_.set_model_key("actor", {"max_positions"}, Node::integer(static_cast<int>(positions)));
  }

  bool has_reward_model() {
    // A list of data sets is one value here.
    return std::ranges::any_of(s_.keys(), [&](const std::string& key) {
      if (!key.starts_with("data.") || key.starts_with("data.validation")) return false;
      if (key.ends_with("env_name")) return s_.raw(key) == "reward_model";
      return key == "data.train" && mentions(s_.raw(key).value_or(""), {"env_name: reward_model"});
    });
  }

  /// `cluster` is the total. A reward model and engines that are apart are taken out of it: on one node by
  /// the device, and else by the node.
  void divide_the_cluster() {
    const int nodes = job_.required("cluster.num_nodes");
    const int each = job_.required("cluster.gpus_per_node");
    if (std::int64_t{nodes} * each > kMostDevices)
      throw s_.error_at("cluster.num_nodes",
                        fmt::format("a cluster may have at most {} devices", kMostDevices));
    draft_.section("cluster").set("nodes", Node::integer(nodes));
    set_unless(draft_.section("cluster"), "devices_per_node", each, 8);
    int left = nodes * each;
    // Each pool comes from the end of what is left.
    const auto take = [&](const std::string& key, std::int64_t reserved, std::int64_t used) {
      if (reserved >= left || used > reserved)
        throw s_.error_at(
            key, fmt::format("this asks for {} of the {} GPUs that are left, and training needs some",
                             std::max(reserved, used), left));
      left -= static_cast<int>(reserved);
      return DevicePool{left, static_cast<int>(used)};
    };
    if (has_reward_model()) {
      const std::string own = fmt::format("{}resources.", kRewardModel);
      const std::int64_t on_a_node = job_.required(own + "gpus_per_node");
      const std::int64_t its_nodes = job_.required(own + "num_nodes");
      reward_ = take(own + "gpus_per_node", nodes == 1 ? on_a_node : its_nodes * each, its_nodes * on_a_node);
    }
    const std::string own = generation_key("colocated.resources.");
    if (!job_.is_colocated) {
      const int on_a_node = job_.required(own + "gpus_per_node");
      const bool is_one_node = left <= each;
      const int its_nodes = is_one_node ? s_.count(own + "num_nodes", 1) : job_.required(own + "num_nodes");
      if (!is_one_node && on_a_node != each)
        throw s_.error_at(
            own + "gpus_per_node",
            fmt::format("beyond one node, NeMo RL gives generation whole nodes of {} GPUs", each));
      const std::int64_t devices = std::int64_t{its_nodes} * on_a_node;
      engines_ = take(own + (is_one_node ? "gpus_per_node" : "num_nodes"), devices, devices);
    }
    trainers_ = {0, left};
    if (job_.is_colocated) engines_ = trainers_;
  }

  void place(std::string_view rpc, Node entry) { draft_.section("placement").set(rpc, std::move(entry)); }

  Node entry_of(const std::string& section, RpcType type, const ModelShape& shape, const DevicePool& pool,
                const Node& offload) {
    Node entry = pass_entry(job_, section, type, shape, pool.devices);
    entry.entries.insert(entry.entries.begin(), Entry{"mesh", pool.mesh()});
    if (!offload.is_null()) entry.set("offload", offload);
    return entry;
  }

  /// Keeps what an infer RPC does not take from the train RPC of that name.
  Node like(const std::string& train, Node entry) {
    const Node& trained = *draft_.section("placement").find(train);
    std::erase_if(entry.entries, [&](const Entry& key) {
      return trained.find(key.key) != nullptr && flow_text(*trained.find(key.key)) == flow_text(key.value);
    });
    entry.entries.insert(entry.entries.begin(), Entry{"like", Node::text(train)});
    return entry;
  }

  /// Before 0.5 the optimizer always left for the log-probabilities. PPO's two models take turns.
  Node offload_of_the_policy() {
    const bool parks_optimizer =
        s_.flag("policy.offload_optimizer_for_logprob", job_.release < Release{0, 5});
    if (job_.is_colocated || job_.is_ppo) return Node::boolean(true);
    return parks_optimizer ? Node::list({Node::text("gradients"), Node::text("optimizer")}) : Node();
  }

  /// Up to 0.5 the reference always runs, and in 0.6 unless it is skipped by name.
  bool has_reference() {
    const bool skips = s_.flag(job_.own_key("skip_reference_policy_logprobs_calculation"), job_.is_ppo);
    const bool has_penalty = s_.number("loss_fn.reference_policy_kl_penalty", kUsualKlPenalty) > 0;
    if (job_.release < Release{0, 6}) return true;
    if (skips && has_penalty)
      draft_.expect_refusal("skipping the reference needs loss_fn.reference_policy_kl_penalty=0");
    return !skips && (has_penalty || job_.is_ppo || job_.release < Release{0, 7});
  }

  bool has_old_log_prob() {
    return !s_.flag("loss_fn.force_on_policy_ratio", false) ||
           s_.has(job_.own_key("seq_logprob_error_threshold")) || job_.is_ppo || job_.release < Release{0, 7};
  }

  void add_policy(const ModelShape& actor) {
    const Node offload = offload_of_the_policy();
    place("train", entry_of("policy.", RpcType::train, actor, trainers_, offload));
    if (has_old_log_prob()) {
      place("old_log_prob", like("train", entry_of("policy.", RpcType::infer, actor, trainers_, offload)));
      scoring_.emplace_back("old_log_prob", "actor");
    }
    if (!has_reference()) return;
    const ModelShape reference = draft_.add_model("ref", "policy.model_name", Head::lm, 0);
    place("ref_log_prob",
          like("train", entry_of("policy.", RpcType::infer, reference, trainers_, Node::boolean(true))));
    scoring_.emplace_back("ref_log_prob", "ref");
  }

  /// See environments/reward_model_environment.py.
  void add_reward_model() {
    const std::string own(kRewardModel);
    const ModelShape shape = draft_.add_model("reward", own + "model_name", Head::value, 0);
    place("reward", entry_of(own, RpcType::infer, shape, reward_, Node()));
    scoring_.emplace_back("reward", "reward");
  }

  void add_critic() {
    const ModelShape shape =
        draft_.add_model("critic", "value.model_name", Head::value, lora_rank_of(job_, "value."));
    const Node offload = Node::boolean(true);
    place("train_critic", entry_of("value.", RpcType::train, shape, trainers_, offload));
    place("values", like("train_critic", entry_of("value.", RpcType::infer, shape, trainers_, offload)));
    scoring_.emplace_back("values", "critic");
  }

  void add_rpcs(const std::optional<Stream>& stream) {
    const bool resamples = s_.flag(job_.own_key("use_dynamic_sampling"), false) && !stream;
    std::vector<std::pair<std::string, std::string>> training{{"train", "actor"}};
    if (job_.is_ppo) training.emplace_back("train_critic", "critic");
    draft_.set_rpcs(job_.is_ppo ? "ppo" : (resamples ? "dapo" : "grpo"),
                    {{{"generate", "actor"}}, scoring_, training});
    Node& rpcs = draft_.section("rpcs");
    if (job_.is_ppo && minibatches_of(job_, "value.") != minibatches_of(job_, "policy."))
      set_at(rpcs, {"train_critic", "workload", "minibatches"},
             Node::integer(minibatches_of(job_, "value.")));
    if (resamples) add_rounds(job_);
    if (!stream) return;
    draft_.set_stream(*stream);
    // Without the key, a scenario of NeMo RL has the limit of 0.7.0.
    if (!stream->concurrency) set_at(rpcs, {"generate", "stream", "concurrency"}, Node::text("unlimited"));
  }

  Input input_;
  Settings& s_;
  Draft draft_;
  Job job_;
  DevicePool trainers_;
  DevicePool engines_;
  DevicePool reward_;
  std::vector<std::pair<std::string, std::string>> scoring_;  ///< Each is an infer RPC and its role.
};

}  // namespace

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return JobImporter(source, options).import();
}

}  // namespace sim::nemo_rl
