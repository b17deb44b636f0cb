// See configs/inference.py, and auto_setup_deployment in configs/rl.py.
#include "scenarios/frameworks/common/attention_split.h"
#include "scenarios/frameworks/common/model_names.h"
#include "scenarios/frameworks/prime_rl/job.h"

namespace sim::prime_rl {
namespace {

std::string vllm_key(std::string_view name) { return fmt::format("inference.vllm.{}", name); }

/// vLLM spreads the experts over all data-parallel ranks of a server. Slurm's template starts each rank as a
/// server of its own, unless they have ep. Gives the ranks of a replica that schedule their own requests.
int add_engine_grid(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const Deployment& deployment = job.deployment;
  const int tp = s.count(vllm_key("tensor_parallel_size"), 1);
  const int dp = s.count(vllm_key("data_parallel_size"), 1);
  const bool has_ep = s.flag(vllm_key("enable_expert_parallel"), deployment.prefills_apart);
  const int node = deployment.spans_nodes ? deployment.devices_per_node : deployment.engine_devices;
  job.refuse_if(node % tp != 0, "tensor_parallel_size must divide the engines' devices on a node");
  job.refuse_if(
      deployment.spans_nodes && !deployment.prefills_apart && has_ep &&
          std::int64_t{dp} * tp != deployment.replica_devices,
      "with enable_expert_parallel, data_parallel_size x tensor_parallel_size must be the devices of "
      "num_infer_nodes");
  const bool joins = job.actor.experts > 0 && (has_ep || !deployment.spans_nodes);
  const int ranks = joins ? std::max(1, deployment.replica_devices / tp) : 1;
  set_unless(entry, "tp", tp * ranks, 1);
  set_unless(entry, "ep", job.actor.experts > 0 && has_ep ? tp * ranks : 1, 1);
  split_attention(entry, ranks);
  return ranks;
}

/// The engines may load another checkpoint than the trainer, and a sync keeps its format.
void add_engine_precision(const ImportedParts& job, Node& entry) {
  Settings& s = job.settings;
  const std::string method = s.text(vllm_key("quantization"));
  const std::string own_checkpoint = s.raw(vllm_key("model")).value_or("");
  const Quantization stored =
      format_named_in(own_checkpoint).value_or(job.actor.quantization[WeightPart::experts]);
  const std::string dtype = s.text(vllm_key("dtype"), "auto");
  if (method.starts_with("fp8") || stored == Quantization::fp8) {
    entry.set("precision", Node::text("fp8"));
  } else if (dtype == "float16") {
    entry.set("precision", Node::text("fp16"));
  }
  if (!method.empty() && !method.starts_with("fp8"))
    job.draft.list_as_not_modelled(vllm_key("quantization"), method);
  if (dtype == "float32") job.draft.list_as_not_modelled(vllm_key("dtype"), dtype);
  if (has_4_bits(stored))
    job.draft.note(
        fmt::format("the engines are taken to hold 16 bits, though the checkpoint has {}", name_of(stored)));
  if (s.text(vllm_key("kv_cache_dtype")).starts_with("fp8")) entry.set("kv_precision", Node::text("fp8"));
}

}  // namespace

Node import_engines(const ImportedParts& job) {
  Settings& s = job.settings;
  Node entry =
      Node::map({{"mesh", range_node(0, job.deployment.engine_devices)}, {"backend", Node::text("vllm")}});
  const std::int64_t ranks = add_engine_grid(job, entry);
  add_engine_precision(job, entry);
  entry.set("memory_fraction", Node::real(s.number(vllm_key("gpu_memory_utilization"), 0.9)));
  // These are the defaults of vLLM's server: see get_batch_defaults in its engine/arg_utils.py.
  set_unless(entry, "max_sequences", ranks * s.count(vllm_key("max_num_seqs"), 1024), 256);
  set_unless(entry, "max_batched_tokens", ranks * s.count(vllm_key("max_num_batched_tokens"), 8192), 8192);
  if (!s.has(vllm_key("max_num_seqs")))
    job.draft.assume(
        "placement.generate.max_sequences",
        "vLLM's 1024 a rank, with 8192 tokens a step; on an A100 or below 70 GiB it has 256 and 2048");
  if (job.context > job.longest) entry.set("max_model_len", Node::integer(job.context));
  if (job.context == 0) job.draft.assume("placement.generate.max_model_len", "the longest sequence");
  const int largest_graph = s.count(vllm_key("max_cudagraph_capture_size"), 0);
  if (s.flag(vllm_key("enforce_eager"), false)) {
    entry.set("cuda_graph", Node::boolean(false));
  } else {
    set_unless(entry, "cuda_graph", ranks * largest_graph, 0);
  }
  if (!s.flag(vllm_key("enable_prefix_caching"), true)) entry.set("prefix_cache", Node::boolean(false));
  if (const std::string key = vllm_key("async_scheduling"); s.has(key))
    entry.set("async_scheduling", Node::boolean(s.flag(key, false)));
  return entry;
}

}  // namespace sim::prime_rl
