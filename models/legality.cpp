#include "models/legality.h"

#include <functional>

#include "models/architecture/module_tree.h"
#include "models/micro_batch_sizes.h"
#include "sim/base/text.h"

namespace sim {
namespace {

/// "1, 2 or 4": the divisors of `whole` that are `legal`, the few nearest to `near`.
std::string nearest_divisors(int whole, int near, const std::function<bool(int)>& legal) {
  constexpr std::size_t kListed = 4;
  std::vector<int> values;
  for (int value = 1; value <= whole; ++value) {
    if (whole % value == 0 && legal(value)) values.push_back(value);
  }
  while (values.size() > kListed) {
    const bool first_is_further = 1.0 * near / values.front() > 1.0 * values.back() / near;
    values.erase(first_is_further ? values.begin() : values.end() - 1);
  }
  std::vector<std::string> words;
  words.reserve(values.size());
  for (const int value : values) words.push_back(std::to_string(value));
  return one_of(words);
}

bool fills_mesh(const Execution& execution) {
  const std::int64_t replica = std::int64_t{execution.tp} * execution.cp * execution.pp;
  return replica <= execution.mesh.size() && replica * execution.dp == execution.mesh.size();
}

/// Gives the dimensions that the layout cannot split: those of the tree, and the KV heads where the software
/// is stricter than the tree.
std::vector<Dimension> misfits_of(const ModelShape& shape, const Execution& execution, const ModuleTree& tree,
                                  const LayoutRules& rules) {
  std::vector<Dimension> misfits = tree.misfits;
  const auto require = [&](Axis axis, Uneven uneven) {
    if (shape.mla || shape.compression) return;
    for (const bool windowed : {false, true}) {
      const Dimension keys{"KV heads", shape.heads_in(windowed).kv_heads, 1, axis, uneven};
      if (keys.splits_over(tree.grid.size(axis))) continue;
      if (std::ranges::count(misfits, keys.units, &Dimension::units) == 0) misfits.push_back(keys);
    }
  };
  if (rules.tp_divides_kv_heads)
    require(execution.attention_dp ? Axis::attention_tp : Axis::tp, Uneven::refuse);
  // Ulysses repeats the KV heads until each rank has one: see verl's models/transformers/monkey_patch.py.
  if (execution.cp > 1 && execution.cp_mode == ContextMode::ulysses) require(Axis::tp_cp, Uneven::duplicate);
  return misfits;
}

/// A side of some matrices, and how the layout cuts it.
struct CutSide {
  std::string_view units;
  std::int64_t features = 0;
  int ways = 1;
  WeightPart part = WeightPart::attention;
  bool is_summed_over = true;  ///< A 4-bit format has its groups along such a side alone.
  Quantization format = Quantization::none;
  int multiple = 1;
};

/// Gives the features that a device's part of `side` must be a multiple of. MXFP4 is padded to fit.
int multiple_for(const CutSide& side, const WeightFormats& formats, const LayoutRules& rules) {
  if (side.format == Quantization::fp8 && rules.fp8_in_blocks.value_or(false))
    return side.part == WeightPart::experts ? rules.fp8_expert_multiple : rules.fp8_dense_multiple;
  const bool has_groups = side.format == Quantization::nvfp4 || side.format == Quantization::int4;
  return has_groups && side.is_summed_over ? formats.group(side.format) : 1;
}

/// Finds a side whose part on a device is not made of whole blocks of quantised weights.
std::optional<CutSide> cut_block(const ModelShape& shape, const Execution& execution,
                                 const LayoutRules& rules) {
  if (!is_engine(execution.backend)) return std::nullopt;
  const WeightFormats formats = weight_formats(shape, execution, rules.is_trained);
  if (formats.of_part == WeightFormats().of_part) return std::nullopt;
  const HeadShape heads = shape.heads_in(false);
  const std::int64_t value = shape.mla ? shape.mla->v_dim : heads.v_dim;
  const bool has_plain_keys = !shape.mla && !shape.compression && heads.v_dim == heads.head_dim;
  const std::int64_t shared = shape.experts > 0 ? shape.shared_experts : 0;
  const std::int64_t scanned =
      shape.delta_net ? std::int64_t{shape.delta_net->value_heads} * shape.delta_net->value_dim
                      : (shape.mamba ? std::int64_t{shape.mamba->heads} * shape.mamba->head_dim : 0);
  // With attention_dp, an engine may keep its dense MLPs whole.
  const int tp = execution.attention_dp ? 1 : execution.tp;
  const int mixer_tp = execution.attention_dp ? execution.attention_tp : execution.tp;
  using enum WeightPart;
  for (CutSide side : {
           CutSide{"features of an expert", shape.experts > 0 ? shape.expert_ffn : 0, Grid::of(execution).etp,
                   experts},
           CutSide{"MLP features", shape.has_dense_mlp() ? shape.ffn : 0, tp, mlp},
           CutSide{"features of the shared experts", shared * shape.shared_expert_width(), tp,
                   shared_experts},
           CutSide{"features of the attention heads", value * shape.heads, mixer_tp, attention_output},
           CutSide{"features of the KV heads", has_plain_keys ? value * shape.kv_heads : 0,
                   std::min(mixer_tp, shape.kv_heads), attention, false},
           CutSide{"features of the recurrent heads", scanned, mixer_tp, recurrent},
       }) {
    side.format = formats[side.part];
    side.multiple = multiple_for(side, formats, rules);
    if (side.multiple > 1 && side.features % (std::int64_t{side.ways} * side.multiple) != 0) return side;
  }
  return std::nullopt;
}

/// Gives the setting to change where an axis does not split a dimension.
int Execution::*setting_of(Axis axis) {
  switch (axis) {
    case Axis::ep: return &Execution::ep;
    case Axis::tp_cp: return &Execution::cp;
    case Axis::attention_tp: return &Execution::attention_tp;
    default: return &Execution::tp;
  }
}

enum class Reasons : std::uint8_t { given, left_out };

class LayoutChecker {
 public:
  LayoutChecker(const ModelShape& shape, const Execution& execution, RpcType type, const LayoutRules& rules,
                Reasons reasons)
      : shape_(shape),
        execution_(execution),
        type_(type),
        rules_(rules),
        reasons_(reasons),
        grid_fits_(fills_mesh(execution)) {}

  std::vector<Illegality> check(const Workload& workload) {
    if (grid_fits_) check_groups();
    if (type_ != RpcType::generate) check_pass_settings();
    if (workload.complete() && type_ == RpcType::generate) check_requests(workload);
    if (workload.complete() && type_ != RpcType::generate) check_batches(workload);
    // Building the tree takes far longer than all else.
    if (reasons_ == Reasons::given || broken_.empty()) check_model();
    return std::move(broken_);
  }

 private:
  /// `explain` gives the reason. It is called only if that is wanted.
  template <class Explain>
  void refuse(std::string_view key, Explain explain) {
    broken_.push_back({key, reasons_ == Reasons::given ? std::string(explain()) : std::string()});
  }

  void check_model() {
    const ModuleTree tree = build_tree(shape_, execution_, type_);
    const std::vector<Dimension> misfits = misfits_of(shape_, execution_, tree, rules_);
    for (const Dimension& dimension : misfits) {
      refuse(dimension.axis == Axis::tp_cp ? "cp" : name_of(dimension.axis),
             [&] { return why_misfit(dimension); });
    }
    if (tree.layers_per_virtual_stage.empty()) report_stages();
    if (const std::optional<CutSide> side = cut_block(shape_, execution_, rules_); side && misfits.empty())
      refuse("tp", [&] { return why_block_is_cut(*side); });
  }

  std::string why_misfit(const Dimension& dimension) const {
    const bool ulysses = dimension.axis == Axis::tp_cp;
    const auto member = setting_of(dimension.axis);
    const int whole = dimension.axis == Axis::attention_tp ? execution_.tp : execution_.mesh.size();
    const std::string legal = nearest_divisors(whole, execution_.*member, [&](int value) {
      Execution changed = execution_;  // NOLINT(misc-const-correctness): it misses `.*`.
      changed.*member = value;
      const std::vector<Dimension> misfits =
          misfits_of(shape_, changed, build_tree(shape_, changed, type_), rules_);
      return std::none_of(misfits.begin(), misfits.end(), [&](const Dimension& other) {
        return (other.axis == Axis::ep) == (dimension.axis == Axis::ep);
      });
    });
    const int ways = Grid::of(execution_).size(dimension.axis);
    const bool is_recurrent = execution_.cp_mode != ContextMode::ulysses && ulysses;
    return fmt::format(
        "{} {} the {} {} of {}; use {}",
        ulysses ? fmt::format("{}tp x cp = {}", is_recurrent ? "" : "under ulysses, ", ways)
                : std::to_string(ways),
        dimension.uneven == Uneven::duplicate ? "is neither a divisor nor a multiple of" : "does not divide",
        dimension.count, dimension.units, shape_.name,
        legal.empty() ? (is_recurrent ? "a smaller tp" : "cp_mode: ring") : legal);
  }

  std::string why_block_is_cut(const CutSide& side) const {
    const auto works = [&](int tp, int ep) {
      Execution changed = execution_;
      changed.tp = tp;
      changed.ep = ep;
      return tp % ep == 0 && !cut_block(shape_, changed, rules_) &&
             build_tree(shape_, changed, type_).misfits.empty();
    };
    std::vector<std::string> ways;
    const std::string sizes = nearest_divisors(execution_.mesh.size(), execution_.tp,
                                               [&](int tp) { return works(tp, execution_.ep); });
    if (!sizes.empty()) ways.push_back("tp " + sizes);
    if (shape_.experts > 0 && works(execution_.tp, execution_.tp))
      ways.push_back(fmt::format("ep: {}", execution_.tp));
    ways.emplace_back(quantization_of(execution_.precision) == side.format
                          ? "precision: bf16"
                          : "the model's quantization: none");
    return fmt::format(
        "{} weights come in blocks of {}, and a device would hold {} / {} = {:g} {} of {}, which is no "
        "multiple of {}; use {}",
        name_of(side.format), side.format == Quantization::fp8 ? kFp8Block : side.multiple, side.features,
        side.ways, static_cast<double>(side.features) / side.ways, side.units, shape_.name, side.multiple,
        fmt::join(ways, ", or "));
  }

  void report_stages() {
    const std::vector<int>& listed = execution_.stage_layers.listed;
    const std::int64_t stages = std::int64_t{execution_.pp} * execution_.vpp;
    const auto grid = [&] {
      return execution_.vpp > 1 ? fmt::format("pp x vpp = {}", stages) : std::to_string(stages);
    };
    if (stages > shape_.layers + 2) {
      refuse("pp", [&] {
        return fmt::format("{} is more stages than the {} layers of {}, its embedding and its head can fill",
                           grid(), shape_.layers, shape_.name);
      });
    } else if (listed.empty()) {
      refuse("pp", [&] {
        const std::string legal = nearest_divisors(execution_.mesh.size(), execution_.pp, [&](int pp) {
          return shape_.layers % (std::int64_t{pp} * execution_.vpp) == 0;
        });
        return fmt::format("{} does not divide the {} layers of {}; add stage_layers: auto{}", grid(),
                           shape_.layers, shape_.name, legal.empty() ? "" : ", or use " + legal);
      });
    } else {
      refuse("stage_layers", [&] {
        return fmt::format(
            "the list has {} entries that sum to {}; it needs {} that sum to the {} layers of {}",
            listed.size(), std::accumulate(listed.begin(), listed.end(), std::int64_t{0}), stages,
            shape_.layers, shape_.name);
      });
    }
  }

  void check_groups() {
    const int per_stage = execution_.devices_per_stage();
    const Grid grid = Grid::of(execution_);
    if (shape_.experts > 0 && per_stage % (std::int64_t{grid.ep} * grid.etp) != 0) {
      refuse("ep", [&] {
        const std::string legal = nearest_divisors(per_stage, grid.ep, [&](int ep) {
          return shape_.experts % ep == 0 && per_stage % (std::int64_t{ep} * grid.etp) == 0;
        });
        const bool etp_would_do = per_stage % grid.ep == 0 && grid.etp > 1;
        return fmt::format("etp x ep x pp = {} x {} x {} does not divide the mesh's {} devices; use {}{}",
                           grid.etp, grid.ep, execution_.pp, execution_.mesh.size(),
                           legal.empty() ? "a smaller etp" : legal,
                           etp_would_do ? ", or etp: 1 (it defaults to tp)" : "");
      });
    }
    if (grid.attention_tp > 1 && (grid.tp % grid.attention_tp != 0 || grid.tp == grid.attention_tp)) {
      refuse("attention_tp", [&] {
        return fmt::format(
            "{} does not cut tp = {} into several groups; use a smaller divisor of tp, or no attention_dp",
            grid.attention_tp, grid.tp);
      });
    }
    if (const int replicas = execution_.dp * execution_.cp; replicas % execution_.shard_ranks() != 0) {
      refuse("shard_size", [&] {
        return fmt::format("{} does not divide dp x cp = {}; use {}", execution_.shard_size, replicas,
                           nearest_divisors(replicas, execution_.shard_size, [](int) { return true; }));
      });
    }
  }

  void check_pass_settings() {
    const Execution& e = execution_;
    const bool needs_sequence_parallel =
        rules_.experts_need_sequence_parallel || (rules_.ep_needs_sequence_parallel && e.ep > 1);
    if (needs_sequence_parallel && shape_.experts > 0 && e.tp > 1 && !e.sequence_parallel) {
      refuse("sequence_parallel", [&] {
        return fmt::format("the experts of {} need it with tp = {}; use true, or tp: 1", shape_.name, e.tp);
      });
    }
    if (rules_.ulysses_needs_packing && e.padded && e.cp > 1 && e.cp_mode == ContextMode::ulysses)
      refuse("padded",
             [] { return "this framework's ulysses splits only packed sequences; use false, or cp: 1"; });
    if (rules_.cpu_optimizer_needs_zero && e.cpu_optimizer && e.zero == 0)
      refuse("zero", [] {
        return "this backend's cpu_optimizer needs a sharded optimizer; use 1, or cpu_optimizer: false";
      });
  }

  void check_batches(const Workload& workload) {
    const std::int64_t per_step = sequences_a_step(workload, type_);
    if (grid_fits_ && per_step % execution_.dp != 0) {
      refuse("dp", [&] {
        const std::int64_t below = per_step / execution_.dp * execution_.dp;
        return fmt::format("dp = {} does not divide the {} sequences {}; make them {}{}, or dp {}",
                           execution_.dp, per_step,
                           type_ == RpcType::train ? "of an optimizer step" : "of the batch",
                           below > 0 ? fmt::format("{} or ", below) : "", below + execution_.dp,
                           nearest_divisors(execution_.mesh.size(), execution_.dp,
                                            [&](int dp) { return per_step % dp == 0; }));
      });
    } else if (grid_fits_ && execution_.micro_tokens == 0) {
      check_micro_batch(MicroBatchSizes(execution_, type_, workload, rules_));
      if (rules_.devices_divide_the_batch && workload.sequences() % execution_.mesh.size() != 0) {
        refuse("micro_tokens", [&] {
          return fmt::format(
              "with micro_batch, this framework needs the {} devices to divide the {} sequences of the "
              "batch; give micro_tokens",
              execution_.mesh.size(), workload.sequences());
        });
      }
    }
    if (execution_.micro_tokens > 0 && !rules_.runs_long_sequences_alone)
      check_holds_longest("micro_tokens", execution_.micro_tokens, workload);
  }

  void check_micro_batch(const MicroBatchSizes& sizes) {
    const int size = execution_.micro_batch;
    if (sizes.allows(size)) return;
    std::vector<std::string> legal;
    for (const std::optional<int> near : {sizes.below(size), sizes.above(size)}) {
      if (near) legal.push_back(std::to_string(*near));
    }
    // The size 1 meets every rule but that of the groups, so only vpp can leave no size at all.
    refuse(legal.empty() ? "vpp" : "micro_batch", [&] {
      return fmt::format("{}; use {}", why_not_size(sizes),
                         legal.empty() ? "vpp: 1, since no micro_batch gives that" : one_of(legal));
    });
  }

  std::string why_not_size(const MicroBatchSizes& sizes) const {
    const int size = execution_.micro_batch;
    if (sizes.meets_rule(size)) {
      return fmt::format(
          "with vpp, the count of micro-batches must be a multiple of pp = {}, and a replica's {} sequences "
          "in "
          "micro-batches of {} make {}",
          execution_.pp, sizes.share(), size, sizes.count_at(size));
    }
    if (rules_.micro_batch == MicroBatchRule::equal_counts) {
      const std::int64_t sequences = std::int64_t{sizes.share()} * execution_.dp;
      return fmt::format(
          "{} cuts the {} sequences of an optimizer step into {} micro-batches, which dp = {} does not "
          "divide",
          size, sequences, divide_rounding_up(sequences, size), execution_.dp);
    }
    const bool of_a_step = type_ == RpcType::train && rules_.micro_batch == MicroBatchRule::divides_step;
    return fmt::format("{} does not divide the {} sequences that each replica gets of {}", size,
                       sizes.dividend(), of_a_step ? "an optimizer step" : "the batch");
  }

  void check_requests(const Workload& workload) {
    if (execution_.max_model_len > 0)
      check_holds_longest("max_model_len", execution_.max_model_len, workload);
    if (execution_.max_batched_tokens < execution_.max_sequences) {
      refuse("max_batched_tokens", [&] {
        return fmt::format("{} leaves no token for some of max_sequences; use {} or more",
                           execution_.max_batched_tokens, execution_.max_sequences);
      });
    }
  }

  void check_holds_longest(std::string_view key, int tokens, const Workload& workload) {
    if (tokens >= workload.longest_sequence()) return;
    refuse(key, [&] {
      return fmt::format("{} cannot hold the longest sequence; use {} or more", tokens,
                         workload.longest_sequence());
    });
  }

  const ModelShape& shape_;
  const Execution& execution_;
  RpcType type_;
  const LayoutRules& rules_;
  Reasons reasons_;
  bool grid_fits_;
  std::vector<Illegality> broken_;
};

}  // namespace

std::vector<Illegality> check_grid(const Execution& execution) {
  if (fills_mesh(execution)) return {};
  const int devices = execution.mesh.size();
  const std::int64_t replica = std::int64_t{execution.tp} * execution.cp * execution.pp;
  if (devices % replica == 0) {
    return {{"dp", fmt::format("tp x cp x dp x pp = {} x {} x {} x {} is not the mesh's {} devices; use dp: "
                               "{}, or leave it out",
                               execution.tp, execution.cp, execution.dp, execution.pp, devices,
                               devices / replica)}};
  }
  // The outermost axis that is in use gets the blame, unless tp is wrong by itself.
  const bool tp_fits = devices % execution.tp == 0;
  const bool cp_fits = tp_fits && devices / execution.tp % execution.cp == 0;
  const std::string_view key = cp_fits ? "pp" : (tp_fits ? "cp" : "tp");
  const int left = devices / (tp_fits ? execution.tp : 1) / (cp_fits ? execution.cp : 1);
  const int value = cp_fits ? execution.pp : (tp_fits ? execution.cp : execution.tp);
  return {{key, fmt::format("tp x cp x pp = {} x {} x {} does not divide the mesh's {} devices; use {}",
                            execution.tp, execution.cp, execution.pp, devices,
                            nearest_divisors(left, value, [](int) { return true; }))}};
}

std::vector<Illegality> check_backend(const ModelShape& shape, const Device& device,
                                      const Execution& execution, RpcType type) {
  std::vector<Illegality> broken;
  const Backend backend = execution.backend;
  if (type == RpcType::train && is_engine(backend))
    broken.push_back({"backend", fmt::format("{} cannot train; use megatron or fsdp", name_of(backend))});
  if (type == RpcType::generate && backend == Backend::fsdp)
    broken.push_back({"backend", "fsdp cannot generate; use vllm, sglang, trtllm or megatron"});
  if (execution.precision == Precision::fp8 && !is_engine(backend) && device.fp8_flops.per_second == 0) {
    broken.push_back(
        {"precision",
         fmt::format("{} has no fp8 matmuls; use bf16, or give the device's fp8_flops", device.name())});
  }
  if (has_4_bits(quantization_of(execution.precision)) && !is_engine(backend)) {
    broken.push_back({"precision", fmt::format("only an inference engine runs {} weights; use bf16",
                                               name_of(execution.precision))});
  }
  if (type == RpcType::generate && shape.head == Head::value) {
    broken.push_back(
        {"mesh", fmt::format("{} has a value head, so it cannot generate; give it head: lm", shape.name)});
  }
  return broken;
}

std::vector<Illegality> check_layout(const ModelShape& shape, const Execution& execution, RpcType type,
                                     const Workload& workload, const LayoutRules& rules) {
  return LayoutChecker(shape, execution, type, rules, Reasons::given).check(workload);
}

bool is_legal(const ModelShape& shape, const Device& device, const Execution& execution, RpcType type,
              const Workload& workload, const LayoutRules& rules) {
  return fills_mesh(execution) && check_backend(shape, device, execution, type).empty() &&
         LayoutChecker(shape, execution, type, rules, Reasons::left_out).check(workload).empty();
}

bool splits_heads(const ModelShape& shape, const Execution& execution, RpcType type,
                  const LayoutRules& rules) {
  const std::vector<Dimension> misfits =
      misfits_of(shape, execution, build_tree(shape, execution, type), rules);
  return std::ranges::all_of(misfits, [](const Dimension& misfit) { return misfit.axis == Axis::ep; });
}

}  // namespace sim
