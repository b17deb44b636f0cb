// Keys and defaults are those of configs/rl.py at 559b447, and of the tags from 0.6 where they differ.
#include <numeric>

#include "scenarios/frameworks/prime_rl/input.h"
#include "scenarios/frameworks/prime_rl/job.h"
#include "scenarios/frameworks/prime_rl/prime_rl.h"
#include "topology/cluster.h"

namespace sim::prime_rl {
namespace {

Release release_of(const JobInput& input, Draft& draft) {
  Release release = input.older_release.value_or(kNewestKeys);
  const std::optional<Release> chosen = draft.chosen_release();
  if (chosen && *chosen < Release{0, 8}) release = *chosen;
  if (release == kNewestKeys) return release;
  draft.section("software").set("prime-rl", Node::text(release_text(release)));
  if (!chosen) draft.assume("software.prime-rl", release_text(release) + ", the last that has these keys");
  return release;
}

int devices_of(Settings& s, std::int64_t nodes, int node) {
  if (nodes > kMostDevices / node)
    throw s.error_at("deployment.type", fmt::format("the job passes the limit of {} devices", kMostDevices));
  return static_cast<int>(nodes) * node;
}

/// Gives the nodes of all the instances that prefill, or of all that decode.
std::int64_t nodes_that(std::string_view phase, Settings& s) {
  return std::int64_t{s.count(fmt::format("inference.deployment.{}_nodes_per_replica", phase), 1)} *
         s.count(fmt::format("inference.deployment.num_{}_replicas", phase), 1);
}

/// Gives the nodes of one replica, if the engines' own section tells them.
std::optional<int> own_nodes_of_engines(Settings& s) {
  const std::string type = s.text("inference.deployment.type");
  if (type == "multi_node") return s.count("inference.deployment.num_nodes", 2);
  if (type != "disaggregated") return std::nullopt;
  return static_cast<int>(
      std::min<std::int64_t>(nodes_that("prefill", s) + nodes_that("decode", s), kMostDevices + 1));
}

Deployment over_nodes(const ImportedParts& job, int node) {
  Settings& s = job.settings;
  if (!s.has("deployment.num_train_nodes"))
    throw s.error_at("deployment.type", "multi_node needs deployment.num_train_nodes");
  const std::optional<int> own_count = own_nodes_of_engines(s);
  const int nodes = s.count("deployment.num_infer_nodes", own_count.value_or(1));
  job.refuse_if(own_count && nodes != *own_count,
                "deployment.num_infer_nodes must equal the nodes of inference.deployment");
  const bool prefills_apart = s.text("inference.deployment.type") == "disaggregated";
  const int joined =
      prefills_apart ? std::gcd(nodes, s.count("inference.deployment.decode_nodes_per_replica", 1)) : nodes;
  if (prefills_apart)
    job.draft.note(
        fmt::format("disaggregated prefill is left out, with its overrides: all engines are taken to have {} "
                    "nodes, and to prefill and decode",
                    joined));
  job.refuse_if(!is_enabled(s, "slurm", false), "a multi_node deployment needs [slurm]");
  return {.spans_nodes = true,
          .devices_per_node = node,
          .engine_devices =
              devices_of(s, std::int64_t{nodes} * s.count("deployment.num_infer_replicas", 1), node),
          .trainer_devices = devices_of(s, s.count("deployment.num_train_nodes", 1), node),
          .replica_devices = devices_of(s, joined, node),
          .prefills_apart = prefills_apart};
}

/// On one node, the cluster is the devices that the job takes.
Deployment deployment_of(const ImportedParts& job) {
  Settings& s = job.settings;
  if (is_enabled(s, "trainer.data.fake", false))
    throw s.error_at("trainer.data.fake",
                     "this runs the trainer alone; a job without generation is not imported");
  const int node = s.count("deployment.gpus_per_node", 8);
  const std::string type = s.text("deployment.type", "single_node");
  const bool starts_engines = is_enabled(s, "inference", false);
  if (type == "multi_node") {
    job.refuse_if(!starts_engines, "a multi_node deployment needs [inference]");
    return over_nodes(job, node);
  }
  if (type != "single_node")
    throw s.error_at("deployment.type",
                     fmt::format("expected single_node or multi_node, not {}", in_quotes(type)));
  if (s.text("inference.deployment.type") == "disaggregated")
    throw s.error_at("inference.deployment.type",
                     "disaggregated prefill is imported only with deployment.type = multi_node");
  const int engines = s.count("deployment.num_infer_gpus", 1);
  const int trainers = s.count("deployment.num_train_gpus", 1);
  job.refuse_if(engines + trainers > node,
                "num_train_gpus and num_infer_gpus together pass deployment.gpus_per_node");
  if (!starts_engines)
    job.draft.note(
        "without [inference] you start the engines yourself; they are taken to be on num_infer_gpus "
        "devices, with the default settings");
  return {.devices_per_node = engines + trainers,
          .engine_devices = engines,
          .trainer_devices = trainers,
          .replica_devices = engines};
}

/// See propagate_shared_fields in utils/validation.py. Gives the key that holds the component's value.
std::string own_or_shared(const ImportedParts& job, const std::string& own, const std::string& shared) {
  Settings& s = job.settings;
  job.refuse_if(s.has(own) && s.has(shared) && s.raw(own) != s.raw(shared),
                fmt::format("{} and {} differ", shared, own));
  return s.first_of({own, shared});
}

ModelShape add_actor(const ImportedParts& job) {
  Settings& s = job.settings;
  const std::string name = own_or_shared(job, "trainer.model.name", "model.name");
  for (const std::string own : {"orchestrator.model.name", "inference.vllm.model"})
    own_or_shared(job, own, "model.name");
  if (!s.has(name)) s.set(name, "Qwen/Qwen3-0.6B", {});
  const bool has_adapters = is_enabled(s, "trainer.model.lora", false);
  ModelShape shape =
      job.draft.add_model("actor", name, Head::lm, has_adapters ? s.count("trainer.model.lora.rank", 16) : 0);
  if (const int layers = s.count("trainer.model.debug.num_layers", shape.layers); layers != shape.layers)
    job.draft.list_as_not_modelled("trainer.model.debug.num_layers", std::to_string(layers));
  // Without [model.vlm] no image reaches the tower, so it is not trained either.
  const std::string frozen =
      s.first_of({"trainer.model.vlm.freeze_vision_encoder", "model.vlm.freeze_vision_encoder"});
  if (shape.vision && s.flag(frozen, true) && !has_adapters)
    job.draft.set_model_key("actor", {"vision", "frozen"}, Node::boolean(true));
  return shape;
}

void find_limits_of_length(ImportedParts& job) {
  constexpr int kUsualLength = 2048;
  Settings& s = job.settings;
  job.packed_tokens = s.count(own_or_shared(job, "orchestrator.seq_len", "seq_len"), kUsualLength, 2);
  job.refuse_if(
      s.count(own_or_shared(job, "trainer.model.seq_len", "seq_len"), kUsualLength) < job.packed_tokens,
      "trainer.model.seq_len is below orchestrator.seq_len");
  job.context = s.count("inference.vllm.max_model_len", job.actor.max_positions, 2);
}

/// See auto_setup_weight_broadcast in configs/rl.py. Adapters go through files, but are small.
void check_sync(const ImportedParts& job) {
  Settings& s = job.settings;
  const std::string key = "weight_broadcast.type";
  const bool has_adapters = job.actor.lora_rank > 0;
  const bool prefers_files = has_adapters || !s.has("inference") || job.release < Release{0, 7};
  const std::string way = s.text(key, prefers_files ? "filesystem" : "nccl");
  job.refuse_if(has_adapters && way != "filesystem", "LoRA needs weight_broadcast.type = filesystem");
  if (!has_adapters && way == "filesystem") job.draft.list_as_not_modelled(key, way);
  job.draft.keep_unstated(key, way);
}

}  // namespace

Imported import_job(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  JobInput input = read_input(source, options);
  Draft draft("prime-rl", input.settings, options);
  for (const std::string& note : input.notes) draft.note(note);
  ImportedParts job{input.settings, draft, release_of(input, draft)};
  job.deployment = deployment_of(job);
  const Deployment& deployment = job.deployment;
  draft.section("cluster").set(
      "nodes",
      Node::integer((deployment.engine_devices + deployment.trainer_devices) / deployment.devices_per_node));
  set_unless(draft.section("cluster"), "devices_per_node", deployment.devices_per_node, 8);
  job.actor = add_actor(job);
  find_limits_of_length(job);
  draft.set_rpcs("grpo", {{{"generate", "actor"}}, {{"train", "actor"}}});
  draft.set_stream(import_workload(job));
  draft.section("placement").set("generate", import_engines(job));
  draft.section("placement").set("train", import_trainer(job));
  check_sync(job);
  list_unread_keys(job);
  return draft.finished();
}

}  // namespace sim::prime_rl
