// The placement of infer and train RPCs. See models/policy/lm_policy.py, models/megatron/setup.py and
// models/automodel/setup.py.
#include "scenarios/frameworks/common/megatron.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

class PassReader {
 public:
  PassReader(const Job& job, const std::string& section, RpcType type, const ModelShape& shape)
      : job_(job),
        s_(job.s),
        section_(section),
        is_megatron_(job.is_on_megatron(section)),
        own_(section + (is_megatron_ ? "megatron_cfg." : "dtensor_cfg.")),
        trains_(type == RpcType::train),
        shape_(shape) {}

  Node read(int devices) {
    entry_.set("backend", Node::text(is_megatron_ ? "megatron" : "fsdp"));
    if (is_megatron_) {
      read_megatron();
    } else if (s_.flag(own_ + "enabled", false)) {
      read_dtensor(devices);
    } else {
      read_fsdp1();
    }
    size_micro_batch();
    if (shape_.head == Head::lm) read_chunk();
    read_precision();
    read_allocator();
    return std::move(entry_);
  }

 private:
  void set_tp(int tp) {
    set_unless(entry_, "tp", tp, 1);
    if (!s_.flag(own_ + "sequence_parallel", false) && tp > 1)
      entry_.set("sequence_parallel", Node::boolean(false));
  }

  void set_experts(int ep, int etp, int tp) {
    if (shape_.experts == 0) return;
    set_unless(entry_, "ep", ep, 1);
    set_unless(entry_, "etp", etp, tp);
  }

  void dispatch_by_domain() {
    if (shape_.experts > 0)
      set_at(job_.draft.section("calibration"), {"nemo-rl", "dispatches_by_domain"}, Node::integer(1));
  }

  void read_megatron() {
    const int tp = s_.count(own_ + "tensor_model_parallel_size", 1);
    const int pp = s_.count(own_ + "pipeline_model_parallel_size", 1);
    set_tp(tp);
    set_unless(entry_, "pp", pp, 1);
    set_unless(entry_, "cp", s_.count(own_ + "context_parallel_size", 1), 1);
    set_experts(s_.count(own_ + "expert_model_parallel_size", 1),
                s_.count(own_ + "expert_tensor_parallel_size", 1), tp);
    if (Node stages = read_megatron_stages(s_, own_, shape_.layers, pp, 1); !stages.is_null())
      entry_.set("stage_layers", std::move(stages));
    // The flexible dispatcher is DeepEP or HybridEP.
    const bool is_flexible = s_.text(own_ + "moe_token_dispatcher_type") == "flex";
    if (s_.flag(own_ + "moe_enable_deepep", false) || is_flexible) dispatch_by_domain();
    if (trains_) read_megatron_training();
  }

  void read_megatron_training() {
    if (s_.flag(own_ + "activation_checkpointing", false)) {
      std::vector<std::string> left_out;
      if (Node recompute = read_megatron_recompute(s_, own_, "full", left_out); !recompute.is_null())
        entry_.set("recompute", std::move(recompute));
      for (std::string& note : left_out) job_.draft.note(std::move(note));
    }
    const std::string ddp = own_ + "distributed_data_parallel_config.";
    if (!s_.flag(ddp + "grad_reduce_in_fp32", false)) entry_.set("gradient_precision", Node::text("bf16"));
    if (!s_.flag(ddp + "overlap_grad_reduce", true)) entry_.set("dp_overlap", Node::boolean(false));
    const std::string optimizer = own_ + "optimizer.";
    if (!s_.flag(optimizer + "use_distributed_optimizer", true)) entry_.set("zero", Node::integer(0));
    const double share = s_.number(optimizer + "optimizer_offload_fraction", 0);
    if (!s_.flag(optimizer + "optimizer_cpu_offload", false)) return;
    entry_.set("cpu_optimizer", Node::boolean(true));
    if (share <= 0 || share > 1) {
      job_.draft.expect_refusal(fmt::format(
          "optimizer_cpu_offload needs {}optimizer_offload_fraction above 0, and at most 1", optimizer));
    } else if (share < 1) {
      job_.draft.note(fmt::format("optimizer_offload_fraction={} is taken as 1", share));
    }
  }

  void read_dtensor(int devices) {
    const int tp = s_.count(own_ + "tensor_parallel_size", 1);
    const int ep = s_.count(own_ + "expert_parallel_size", 1);
    set_tp(tp);
    set_unless(entry_, "cp", s_.count(own_ + "context_parallel_size", 1), 1);
    set_experts(ep, ep > 1 ? 1 : tp, tp);
    if (const int replicas = s_.count(own_ + "dp_replicate_size", 1); replicas > 1) {
      if (devices % (std::int64_t{tp} * replicas) != 0)
        throw s_.error_at(own_ + "dp_replicate_size", "NeMo RL needs this to divide the data-parallel size");
      entry_.set("shard_size", Node::integer(devices / tp / replicas));
    }
    const std::string kernels = own_ + "automodel_kwargs.backend.";
    const bool names_deepep = s_.text(kernels + "dispatcher") == "deepep";
    if (s_.flag(kernels + "enable_deepep", false) || names_deepep) dispatch_by_domain();
    read_fsdp_memory(own_ + "activation_checkpointing", own_ + "cpu_offload");
  }

  /// Up to 0.2, a policy with neither backend enabled is on FSDP1.
  void read_fsdp1() {
    if (job_.release >= Release{0, 3})
      throw s_.error_at(own_ + "enabled",
                        fmt::format("NeMo RL needs this, or {}megatron_cfg.enabled", section_));
    entry_.set("fsdp_version", Node::integer(1));
    read_fsdp_memory(section_ + "activation_checkpointing_enabled", section_ + "fsdp_offload_enabled");
  }

  void read_fsdp_memory(const std::string& recompute_key, const std::string& offload_key) {
    if (s_.flag(recompute_key, false) && trains_) entry_.set("recompute", Node::text("full"));
    if (s_.flag(offload_key, false)) entry_.set("cpu_optimizer", Node::boolean(true));
  }

  /// Without a budget of tokens, every sequence is padded to the longest of the whole batch.
  void size_micro_batch() {
    const bool packs = s_.flag(section_ + "sequence_packing.enabled", false);
    if (packs || s_.flag(section_ + "dynamic_batching.enabled", false)) {
      const std::string key =
          fmt::format("{}{}.{}_mb_tokens", section_, packs ? "sequence_packing" : "dynamic_batching",
                      trains_ ? "train" : "logprob");
      entry_.set("micro_tokens", Node::integer(job_.required(key)));
      if (!packs)
        job_.draft.note("dynamic batches are taken as packed, though each is padded to its longest sequence");
      return;
    }
    const std::string training = section_ + "train_micro_batch_size";
    const std::string key =
        trains_ ? training
                : s_.first_of({section_ + "logprob_batch_size", section_ + "batch_size", training});
    entry_.set("micro_batch", Node::integer(job_.required(key)));
    entry_.set("padded", Node::boolean(true));
  }

  /// DTensor slices only the passes that infer: see models/automodel/train.py.
  void read_chunk() {
    const int chunk = s_.count(section_ + "logprob_chunk_size", 0, 0);
    if (is_megatron_ && s_.flag(own_ + "use_fused_linear_logprobs", false)) {
      entry_.set("logits_chunk", Node::integer(s_.count(own_ + "fused_linear_logprobs_chunk_size", 256)));
      job_.draft.note(
          "use_fused_linear_logprobs is taken as logprob_chunk_size, which keeps whole 16-bit logits");
    } else if (chunk > 0 && (is_megatron_ || !trains_)) {
      entry_.set("logits_chunk", Node::integer(chunk));
    }
  }

  void read_precision() {
    const std::string precision = s_.text(section_ + "precision", "bfloat16");
    if (precision == "float16") entry_.set("precision", Node::text("fp16"));
    if (!precision.ends_with("float16")) job_.draft.list_as_not_modelled(section_ + "precision", precision);
    if (is_megatron_ && s_.flag(own_ + "fp8_cfg.enabled", false)) entry_.set("precision", Node::text("fp8"));
  }

  void read_allocator() {
    const std::string variable(kAllocatorVariable);
    const std::string options =
        s_.text(s_.first_of({fmt::format("{}env_vars.{}", own_, variable), variable}));
    const bool is_usual = job_.release < Release{0, 4};
    if (mentions(options, {is_usual ? "expandable_segments:False" : "expandable_segments:True"}))
      entry_.set("expandable_segments", Node::boolean(!is_usual));
  }

  const Job& job_;
  Settings& s_;
  std::string section_;
  bool is_megatron_;
  std::string own_;  ///< The keys of its backend start with this.
  bool trains_;
  const ModelShape& shape_;
  Node entry_ = Node::map();
};

}  // namespace

Node pass_entry(const Job& job, const std::string& section, RpcType type, const ModelShape& shape,
                int devices) {
  return PassReader(job, section, type, shape).read(devices);
}

int lora_rank_of(const Job& job, const std::string& section) {
  const std::string own =
      section + (job.is_on_megatron(section) ? "megatron_cfg.peft." : "dtensor_cfg.lora_cfg.");
  return job.s.flag(own + "enabled", false) ? job.s.count(own + "dim", 8) : 0;
}

void add_trained_parts(const Job& job, const ModelShape& actor) {
  Settings& s = job.s;
  const bool is_megatron = job.is_on_megatron("policy.");
  const std::string frozen = is_megatron
                                 ? s.first_of({"policy.megatron_cfg.freeze_config.freeze_vision_model",
                                               "policy.megatron_cfg.freeze_vision_model"})
                                 : "policy.dtensor_cfg.automodel_kwargs.freeze_config.freeze_vision_tower";
  if (s.flag(frozen, false) && actor.vision)
    job.draft.set_model_key("actor", {"vision", "frozen"}, Node::boolean(true));
  const std::string key = "policy.megatron_cfg.mtp_num_layers";
  const int modules = is_megatron ? s.count(key, 0, 0) : 0;
  if (modules > 0 && actor.mtp_layers > 0)
    job.draft.set_model_key("actor", {"train_mtp"}, Node::boolean(true));
  if (modules > 0 && modules != actor.mtp_layers)
    job.draft.note(fmt::format("{}={} is taken as the model's own {}", key, modules, actor.mtp_layers));
}

}  // namespace sim::nemo_rl
