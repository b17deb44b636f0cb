#include "models/legality.h"

#include <functional>

#include "models/architecture/module_tree.h"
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

class LayoutChecker {
 public:
  LayoutChecker(const ModelShape& shape, const Execution& execution, RpcType type)
      : shape_(shape), execution_(execution), type_(type), grid_fits_(check_grid(execution).empty()) {}

  std::vector<Illegality> check(const Device& device, const Workload& workload) {
    if (!check_backend(device)) return broken_;
    const ModuleTree tree = build_tree(shape_, execution_, type_);
    for (const Dimension& dimension : tree.misfits) report_misfit(dimension);
    if (tree.layers_per_virtual_stage.empty()) report_stages();
    if (grid_fits_) check_groups();
    if (workload.complete() && type_ == RpcType::generate) check_requests(workload);
    if (workload.complete() && type_ != RpcType::generate) check_batches(workload);
    return broken_;
  }

 private:
  template <class... Args>
  void refuse(std::string_view key, fmt::format_string<Args...> reason, Args&&... args) {
    broken_.push_back({key, fmt::format(reason, std::forward<Args>(args)...)});
  }

  bool check_backend(const Device& device) {
    const Backend backend = execution_.backend;
    if (type_ == RpcType::train && is_engine(backend))
      refuse("backend", "{} cannot train; use megatron or fsdp", name_of(backend));
    if (type_ == RpcType::generate && backend == Backend::fsdp)
      refuse("backend", "fsdp cannot generate; use vllm, sglang, trtllm or megatron");
    const bool can_run = broken_.empty();
    if (execution_.precision == Precision::fp8 && !is_engine(backend) && device.fp8_flops.per_second == 0) {
      refuse("precision", "{} has no fp8 matmuls; use bf16, or give the device's fp8_flops", device.name());
    }
    if (type_ == RpcType::generate && shape_.head == Head::value) {
      refuse("mesh", "{} has a value head, so it cannot generate; give it head: lm", shape_.name);
    }
    return can_run;
  }

  void report_misfit(const Dimension& dimension) {
    const bool ulysses = dimension.axis == Axis::tp_cp;
    const std::string_view key = ulysses ? "cp" : name_of(dimension.axis);
    const auto member =
        dimension.axis == Axis::ep ? &Execution::ep : (ulysses ? &Execution::cp : &Execution::tp);
    const std::string legal = nearest_divisors(execution_.mesh.size(), execution_.*member, [&](int value) {
      Execution changed = execution_;  // NOLINT(misc-const-correctness): it misses `.*`.
      changed.*member = value;
      const std::vector<Dimension> misfits = build_tree(shape_, changed, type_).misfits;
      return std::none_of(misfits.begin(), misfits.end(), [&](const Dimension& other) {
        return (other.axis == Axis::ep) == (dimension.axis == Axis::ep);
      });
    });
    const int ways = Grid::of(execution_).size(dimension.axis);
    refuse(
        key, "{} {} the {} {} of {}; use {}",
        ulysses ? fmt::format("under ulysses, tp x cp = {}", ways) : std::to_string(ways),
        dimension.uneven == Uneven::duplicate ? "is neither a divisor nor a multiple of" : "does not divide",
        dimension.count, dimension.units, shape_.name, legal.empty() ? "cp_mode: ring" : legal);
  }

  void report_stages() {
    const std::vector<int>& listed = execution_.stage_layers.listed;
    const std::int64_t stages = std::int64_t{execution_.pp} * execution_.vpp;
    const std::string grid =
        execution_.vpp > 1 ? fmt::format("pp x vpp = {}", stages) : std::to_string(stages);
    if (stages > shape_.layers + 2) {
      refuse("pp", "{} is more stages than the {} layers of {}, its embedding and its head can fill", grid,
             shape_.layers, shape_.name);
    } else if (listed.empty()) {
      const std::string legal = nearest_divisors(execution_.mesh.size(), execution_.pp, [&](int pp) {
        return shape_.layers % (std::int64_t{pp} * execution_.vpp) == 0;
      });
      refuse("pp", "{} does not divide the {} layers of {}; add stage_layers: auto{}", grid, shape_.layers,
             shape_.name, legal.empty() ? "" : ", or use " + legal);
    } else {
      refuse("stage_layers",
             "the list has {} entries that sum to {}; it needs {} that sum to the {} layers of {}",
             listed.size(), std::accumulate(listed.begin(), listed.end(), std::int64_t{0}), stages,
             shape_.layers, shape_.name);
    }
  }

  void check_groups() {
    const int per_stage = execution_.devices_per_stage();
    const Grid grid = Grid::of(execution_);
    if (shape_.experts > 0 && per_stage % (std::int64_t{grid.ep} * grid.etp) != 0) {
      const std::string legal = nearest_divisors(per_stage, grid.ep, [&](int ep) {
        return shape_.experts % ep == 0 && per_stage % (std::int64_t{ep} * grid.etp) == 0;
      });
      const bool etp_would_do = per_stage % grid.ep == 0 && grid.etp > 1;
      refuse("ep", "etp x ep x pp = {} x {} x {} does not divide the mesh's {} devices; use {}{}", grid.etp,
             grid.ep, execution_.pp, execution_.mesh.size(), legal.empty() ? "a smaller etp" : legal,
             etp_would_do ? ", or etp: 1 (it defaults to tp)" : "");
    }
    if (const int replicas = execution_.dp * execution_.cp; replicas % execution_.shard_ranks() != 0) {
      refuse("shard_size", "{} does not divide dp x cp = {}; use {}", execution_.shard_size, replicas,
             nearest_divisors(replicas, execution_.shard_size, [](int) { return true; }));
    }
  }

  void check_batches(const Workload& workload) {
    const std::int64_t per_step = workload.sequences() / (type_ == RpcType::train ? workload.minibatches : 1);
    if (grid_fits_ && per_step % execution_.dp != 0) {
      const std::int64_t below = per_step / execution_.dp * execution_.dp;
      refuse("dp", "dp = {} does not divide the {} sequences {}; make them {}{}, or dp {}", execution_.dp,
             per_step, type_ == RpcType::train ? "of an optimizer step" : "of the batch",
             below > 0 ? fmt::format("{} or ", below) : "", below + execution_.dp,
             nearest_divisors(execution_.mesh.size(), execution_.dp,
                              [&](int dp) { return per_step % dp == 0; }));
    }
    if (execution_.micro_tokens > 0 && execution_.micro_tokens < workload.longest_sequence()) {
      refuse("micro_tokens", "{} cannot hold the longest sequence; use {} or more", execution_.micro_tokens,
             workload.longest_sequence());
    }
  }

  void check_requests(const Workload& workload) {
    if (execution_.max_model_len > 0 && execution_.max_model_len < workload.longest_sequence()) {
      refuse("max_model_len", "{} cannot hold the longest sequence; use {} or more", execution_.max_model_len,
             workload.longest_sequence());
    }
    if (execution_.max_batched_tokens < execution_.max_sequences) {
      refuse("max_batched_tokens", "{} leaves no token for some of max_sequences; use {} or more",
             execution_.max_batched_tokens, execution_.max_sequences);
    }
  }

  const ModelShape& shape_;
  const Execution& execution_;
  RpcType type_;
  bool grid_fits_;
  std::vector<Illegality> broken_;
};

}  // namespace

std::vector<Illegality> check_grid(const Execution& execution) {
  const int devices = execution.mesh.size();
  const std::int64_t replica = std::int64_t{execution.tp} * execution.cp * execution.pp;
  if (replica <= devices && replica * execution.dp == devices) return {};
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

std::vector<Illegality> check_layout(const ModelShape& shape, const Device& device,
                                     const Execution& execution, RpcType type, const Workload& workload) {
  return LayoutChecker(shape, execution, type).check(device, workload);
}

}  // namespace sim
