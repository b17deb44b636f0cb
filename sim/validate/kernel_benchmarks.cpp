#include "sim/validate/kernel_benchmarks.h"

#include "models/architecture/module_tree.h"
#include "models/kernels/operators.h"

namespace sim {
namespace {

/// A cast to fp8 reads its input for the scale, reads it again, and writes a byte.
constexpr double kCastBytes = 2 * kHalfBytes + 1;
constexpr double kCastKernels = 2;
/// The largest of 8 normal draws lies so many deviations above their mean.
constexpr double kLargestOfEight = 1.42;

Cluster cluster_of(const DevicePreset& preset, int devices) {
  return {{{.device = preset.device, .devices_per_node = devices, .network = preset.usual_network}}};
}

/// One layer of a model, as a rank of an engine runs it.
class EngineLayer {
 public:
  EngineLayer(const Bench& bench, const ModelShape& shape, const Execution& execution)
      : cluster_(cluster_of(bench.preset, execution.tp)),
        setup_{shape, cluster_, execution, RpcType::generate, bench.constants},
        tree_(build_tree(setup_)),
        operators_(setup_) {}

  const Block& block() const { return tree_.blocks[kFirstLayerBlock]; }
  const KernelTimer& kernels() const { return operators_.kernels(); }

  /// Times the operations that hold `Kind` of work, in the module `name` or below it.
  template <class Kind>
  Seconds time_in(std::string_view name, const Load& load) const {
    Dataflow part = block().forward;
    std::erase_if(part.instructions, [&](const Instruction& instruction) {
      const Operation& operation = block().operation_of(instruction);
      int module = operation.module;
      while (module >= 0 && block().modules[module].name != name) module = block().modules[module].parent;
      return module < 0 || !std::holds_alternative<Kind>(operation.work);
    });
    return operators_.time(block(), part, load).forward.compute;
  }

 private:
  Cluster cluster_;
  RpcSetup setup_;
  ModuleTree tree_;
  OperatorTimer operators_;
};

Seconds whole_product(const KernelTimer& kernels, const Constants& constants, const Product& product) {
  return Seconds(constants.kernel_latency) + kernels.latency(product) + kernels.forward(product);
}

/// Gives the rows of the rank that is timed, and the experts that get any.
///
/// aiconfigurator's collector draws each expert's popularity log-uniformly over a range r, scales the draws
/// to the tokens and rounds them (collector/helper.py). With g experts on each of about 8 ranks:
///   variance / mean^2 = ln r / 2 x (r + 1) / (r - 1) - 1
///   busiest / mean    = 1 + 1.42 x sqrt(variance / mean^2 / g)
///   least popular     = mean x ln r / (r - 1), and an expert is used from half a row on
std::pair<double, double> rows_and_experts(const MoeBenchmark& moe) {
  const double held = 1.0 * moe.experts / moe.ep;
  const double choices = 1.0 * moe.tokens * moe.top_k;
  double rows = std::max(1.0, choices / moe.ep);
  if (!moe.skewed || moe.tokens == 1) return {rows, std::min(rows, held)};
  const double range = choices > moe.experts ? std::max(2.0, 0.8 * moe.tokens) : 200;
  const double spread = std::log(range) / 2 * (range + 1) / (range - 1) - 1;
  if (moe.ep > 1) rows *= 1 + kLargestOfEight * std::sqrt(spread / held);
  rows = std::min({rows, choices, moe.tokens * held});
  const double least = rows / held * std::log(range) / (range - 1);
  const double used = held * std::min(1.0, 1 - std::log(0.5 / least) / std::log(range));
  return {rows, std::min(rows, std::max({used, 1.0, rows / moe.tokens}))};
}

}  // namespace

Seconds Bench::time(const MatmulBenchmark& matmul) const {
  const KernelTimer kernels(preset.device, constants, Backend::vllm);
  const Product product{.rows = 1.0 * matmul.m, .k = 1.0 * matmul.k, .n = 1.0 * matmul.n, .fp8 = matmul.fp8};
  const Seconds cast = Seconds(kCastKernels * constants.kernel_latency) +
                       kernels.memory_bandwidth().time_for(kCastBytes * product.rows * product.k);
  return whole_product(kernels, constants, product) + (matmul.casts_input ? cast : Seconds());
}

Seconds Bench::time(const AttentionBenchmark& attention) const {
  const ModelShape shape{.layers = 1,
                         .hidden = attention.heads * attention.head_dim,
                         .heads = attention.heads,
                         .kv_heads = attention.kv_heads,
                         .head_dim = attention.head_dim,
                         .ffn = 1,
                         .vocab = 1};
  const Execution execution{.mesh = Mesh::range(0, 1), .backend = Backend::vllm};
  const EngineLayer layer(*this, shape, execution);
  const Load load =
      (attention.decodes ? Load{.tokens = 1} : Load::of_sequence(attention.length, kEveryToken)) *
      attention.batch;
  Seconds total = layer.time_in<Attention>("core", load);
  for (const Operation& operation : layer.block().operations) {
    const auto* work = std::get_if<Attention>(&operation.work);
    if (work == nullptr) continue;
    if (attention.decodes) {
      total += attention.batch * (attention.length + constants.decode_ramp) *
               layer.kernels().per_cached_token(*work, Precision::bf16);
    }
    const double written = load.tokens * work->cache_elements_per_token * kHalfBytes;
    if (attention.writes_cache) total += layer.kernels().memory_bandwidth().time_for(2 * written);
  }
  return total;
}

Seconds Bench::time(const MoeBenchmark& moe) const {
  const int ranks = moe.tp * moe.ep;
  const ModelShape shape{.layers = 1,
                         .hidden = moe.hidden,
                         .heads = ranks,
                         .kv_heads = ranks,
                         .head_dim = 1,
                         .vocab = ranks,
                         .experts = moe.experts,
                         .top_k = moe.top_k,
                         .expert_ffn = moe.expert_ffn};
  const Execution execution{
      .mesh = Mesh::range(0, ranks), .backend = Backend::vllm, .tp = ranks, .ep = moe.ep};
  const EngineLayer layer(*this, shape, execution);
  const auto [rows, experts] = rows_and_experts(moe);
  Seconds total = moe.routes ? layer.time_in<Elementwise>("moe", {.tokens = 1.0 * moe.tokens}) : Seconds();
  for (const Operation& operation : layer.block().operations) {
    const auto* matmul = std::get_if<Matmul>(&operation.work);
    if (matmul == nullptr || matmul->routed_share == 0) continue;
    total += whole_product(layer.kernels(), constants,
                           {.rows = rows,
                            .k = matmul->k,
                            .n = matmul->n,
                            .fp8 = moe.fp8,
                            .experts = experts,
                            .choices = moe.routes ? 1.0 * moe.tokens * moe.top_k : 0});
  }
  return total;
}

Seconds Bench::time(const CollectiveBenchmark& collective) const {
  const GroupSpan group = collective.group;
  const Fabric fabric = fabric_of(cluster_of(preset, group.ranks), Mesh::range(0, group.ranks), constants,
                                  collective.in_engine ? Backend::vllm : Backend::megatron);
  const Seconds on_device = collective_time(collective.kind, collective.bytes, group, fabric);
  if (!collective.eager) return on_device;
  // Outside a graph, vLLM first copies the tensor to a buffer that its peers can read (custom_all_reduce.py).
  const double copied = fabric.direct_all_reduce ? 2 * collective.bytes : 0;
  const KernelTimer kernels(preset.device, constants, Backend::vllm);
  return std::max(on_device + kernels.memory_bandwidth().time_for(copied),
                  collective_launch_time(constants, Backend::vllm));
}

}  // namespace sim
