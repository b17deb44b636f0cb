#include "models/kernels/operators.h"

namespace sim {
namespace {

bool is_eager_engine(const Execution& execution) {
  return is_engine(execution.backend) && !execution.cuda_graph;
}

Seconds& part_of(BlockTime& pass, Group group) {
  if (group == Group::tp || group == Group::attention_tp) return pass.tp;
  return group == Group::cp ? pass.cp : pass.ep;
}

/// Gives the tokens of the busiest expert-parallel rank, relative to the mean. If the experts' loads are
/// log-normal, a rank's spread falls with the root of its experts, and the largest of ep grows with its log:
///   imbalance = expert_imbalance x (1 + router_skew x ln(ep) x sqrt(ep / experts))
double imbalance_of(const RpcSetup& setup) {
  const double ep = setup.execution.ep;
  if (ep == 1 || setup.shape.experts == 0) return 1;
  const double skew = is_engine(setup.execution.backend) ? 0 : setup.constants.router_skew;
  return setup.constants.expert_imbalance * (1 + skew * std::log(ep) * std::sqrt(ep / setup.shape.experts));
}

/// Gives the first instruction that need not run again for all that the block saves to exist. A matmul saves
/// its input before it starts, so if it is the last to save anything, it is needless too.
int first_needless(const Block& block, const Dataflow& flow) {
  int index = static_cast<int>(flow.instructions.size());
  while (index > 0 && block.operation_of(flow.instructions[index - 1]).saved.empty()) --index;
  const bool ends_in_a_matmul =
      index > 0 && std::holds_alternative<Matmul>(block.operation_of(flow.instructions[index - 1]).work);
  return ends_in_a_matmul ? index - 1 : index;
}

/// Each token chooses each of a rank's experts with the same chance:
///   chosen = experts x (1 - (1 - share)^tokens)
double experts_chosen(const Matmul& matmul, double rows) {
  const double rows_each = rows / matmul.groups;
  // With 40 tokens an expert, the chance that one gets none is below a double's precision.
  if (rows_each > 40) return matmul.groups;
  return matmul.groups * (1 - std::pow(1 - matmul.routed_share, rows_each / matmul.routed_share));
}

}  // namespace

Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants) {
  const Device& device = cluster.pool_of(mesh.first_device()).device;
  return {.scale_up = {device.scale_up_bandwidth * constants.scale_up_efficiency,
                       Seconds(constants.scale_up_latency)},
          .network = {cluster.slowest_network(mesh) * constants.network_efficiency,
                      Seconds(constants.network_latency)},
          .all_reduce_passes = constants.all_reduce_passes,
          .ramp = Seconds(constants.scale_up_ramp),
          .own_shard_cost = constants.own_shard_cost,
          .contention = constants.scale_up_contention};
}

Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants, Backend backend) {
  Fabric fabric = fabric_of(cluster, mesh, constants);
  if (is_engine(backend) && constants.engine_all_reduce_speed > 0) {
    fabric.direct_all_reduce = Link{fabric.scale_up.bandwidth * constants.engine_all_reduce_speed,
                                    fabric.scale_up.latency * constants.engine_all_reduce_delay};
  }
  return fabric;
}

Seconds collective_time(Collective kind, double bytes, GroupSpan group, const Fabric& fabric, int copies) {
  switch (kind) {
    case Collective::all_gather:
    case Collective::reduce_scatter: return all_gather_time(bytes, group, fabric);
    case Collective::all_reduce: return all_reduce_time(bytes, group, fabric);
    case Collective::all_to_all: return all_to_all_time(bytes, group, fabric, copies);
    case Collective::none: break;
  }
  return {};
}

Seconds collective_launch_time(const Constants& constants, Backend backend) {
  return constants.launching_collectives(is_engine(backend) ? constants.engine_collective_slowdown : 1);
}

/// One instruction on one slice of a micro-batch, and where its times go.
struct OperatorTimer::Running {
  const Dataflow& flow;
  const Instruction& instruction;
  const Operation& operation;
  const Load& load;
  BlockTime& forward;
  BlockTime& backward;

  double bytes_of(const ValueList& values) const {
    double bytes = 0;
    for (const ValueId value : values) bytes += flow.values[value].size.at(load);
    return bytes;
  }
  double traffic() const { return bytes_of(instruction.inputs) + bytes_of(instruction.outputs); }
};

OperatorTimer::OperatorTimer(const RpcSetup& setup)
    : setup_(setup),
      constants_(setup.constants),
      trains_(setup.type == RpcType::train),
      imbalance_(imbalance_of(setup)),
      kernels_(setup.device(), setup.constants, setup.execution.backend),
      fabric_(fabric_of(setup.cluster, setup.execution.mesh, setup.constants, setup.execution.backend)),
      launch_(
          setup.constants.launching(is_eager_engine(setup.execution) ? setup.constants.eager_slowdown : 1)),
      collective_launch_(collective_launch_time(setup.constants, setup.execution.backend)) {
  if (is_engine(setup.execution.backend) && !setup.behaviour.engine.steps.has_own_all_reduce) {
    fabric_.direct_all_reduce.reset();
    collective_launch_ += Seconds(constants_.nccl_launch_overhead * constants_.host_slowdown);
  }
  const Execution& e = setup.execution;
  const int node = setup.cluster.pool_of(e.mesh.first_device()).devices_per_node;
  // vLLM's and SGLang's own kernel shares memory between the processes of a node: see custom_all_reduce.py.
  if (e.tp > node && e.backend != Backend::trtllm) fabric_.direct_all_reduce.reset();
  fabric_.uses_the_switch = e.tp * e.pp <= node || setup.behaviour.engine.steps.uses_the_switch_across_nodes;
  const Grid grid = Grid::of(setup.execution);
  const auto span = [&](int stride, int ranks) {
    return widest_group(setup.cluster, setup.execution.mesh, stride, ranks);
  };
  groups_ = {span(1, grid.tp), span(grid.tp, grid.cp), span(grid.etp, grid.ep),
             span(1, setup.shape.experts > 0 ? grid.etp : 1), span(1, grid.attention_tp)};
}

void OperatorTimer::add_kernels(BlockTime& pass, Seconds compute, double kernels) const {
  pass.compute += compute + Seconds(kernels * constants_.kernel_latency);
  pass.launching += launch_ * kernels;
}

void OperatorTimer::add(const Matmul& matmul, const Running& running) const {
  const double tokens = running.load.tokens;
  Product product{.rows = matmul.rows_per_token * tokens, .k = matmul.k, .n = matmul.n, .fp8 = matmul.fp8};
  if (product.rows <= 0) return;
  if (matmul.routed_share > 0) {
    // The other ranks wait for the busiest, which has at least one expert to run.
    if (setup_.execution.ep > 1) product.rows = std::max(1.0, product.rows * imbalance_);
    product.experts = std::max(1.0, experts_chosen(matmul, product.rows));
    product.choices = tokens * setup_.shape.top_k;
  }
  if (matmul.packed_bytes > 0) product.stored_bytes = matmul.packed_bytes;
  const int kernels = running.operation.kernels;
  const Seconds latency = kernels * kernels_.latency(product);
  add_kernels(running.forward, latency + kernels_.forward(product), kernels);
  if (!trains_) return;
  add_kernels(running.backward, latency + kernels_.input_gradient(product), kernels);
  if (matmul.trains_weight)
    add_kernels(running.backward, latency + kernels_.weight_gradient(product), kernels);
}

void OperatorTimer::add(const Attention& attention, const Running& running) const {
  const Load& load = running.load;
  const Seconds compute = kernels_.attention(attention, load, running.traffic());
  const double backward_ratio = attention.flash ? constants_.attention_backward : 2;
  add_kernels(running.forward, compute, running.operation.kernels);
  if (trains_) add_kernels(running.backward, backward_ratio * compute, 2 * running.operation.kernels);
  if (attention.ring_bytes_per_token == 0) return;

  // The backward pass sends gradients round the ring beside the keys and values.
  const GroupSpan ring = groups_[static_cast<std::size_t>(Group::cp)];
  const Seconds sends =
      (ring.ranks - 1) * send_time(attention.ring_bytes_per_token * load.tokens, ring, fabric_);
  const Seconds launches = constants_.launching_collectives(ring.ranks - 1);
  const double hidden = setup_.execution.overlap ? constants_.overlap_efficiency : 0;
  running.forward.cp += exposed(sends, compute, hidden);
  running.forward.launching += launches;
  if (!trains_) return;
  running.backward.cp += exposed(2 * sends, backward_ratio * compute, hidden);
  running.backward.launching += 2 * launches;
}

/// A sequence that decodes reads its state, and writes it after its token and after each draft. All other
/// tokens are scanned, by kernels that each read what the one before wrote.
void OperatorTimer::add(const Recurrence& recurrence, const Running& running) const {
  const Load& load = running.load;
  double scanned = load.tokens;
  if (setup_.type == RpcType::generate && load.sequences > 0) {
    const double each = 1 + setup_.execution.draft_tokens;
    add_kernels(running.forward, kernels_.moving_states(recurrence, load.sequences * (1 + each)), 1);
    scanned -= load.sequences * each;
  }
  if (scanned <= 1e-9 * load.tokens) return;
  const double bytes = running.traffic() + running.bytes_of(running.instruction.outputs);
  const Seconds compute = kernels_.scan(recurrence, scanned, bytes * scanned / load.tokens);
  add_kernels(running.forward, compute, running.operation.kernels);
  if (trains_)
    add_kernels(running.backward, constants_.scan_backward * compute, 2 * running.operation.kernels);
}

void OperatorTimer::add(const Elementwise& elementwise, const Running& running) const {
  const double unfused = setup_.execution.backend == Backend::megatron ? constants_.unfused_traffic : 1;
  const double scale = elementwise.is_loss ? constants_.loss_passes : constants_.elementwise_passes * unfused;
  const double passes = std::max(1.0, elementwise.passes * scale);
  const double traffic = running.traffic();
  add_kernels(running.forward, memory_bandwidth().time_for(passes * traffic), running.operation.kernels);
  if (!trains_) return;
  // Gradients mirror the inputs and outputs, and what was saved is read as well.
  const double backward_traffic = traffic + running.bytes_of(running.operation.saved);
  add_kernels(running.backward, memory_bandwidth().time_for(passes * backward_traffic),
              running.operation.kernels);
}

void OperatorTimer::add(const Communication& communication, const Running& running) const {
  const double bytes =
      communication.bytes.at(running.load) * (communication.group == Group::ep ? imbalance_ : 1);
  const auto run = [&](BlockTime& pass, Collective kind, bool beside_matmuls) {
    if (kind == Collective::none) return;
    const Seconds time = collective_time(kind, bytes, groups_[static_cast<std::size_t>(communication.group)],
                                         fabric_, constants_.dispatches_by_domain ? communication.copies : 1);
    part_of(pass, communication.group) += time;
    if (beside_matmuls) pass.tp_beside_matmuls += time;
    pass.launching += running.operation.kernels * collective_launch_;
  };
  run(running.forward, communication.forward, false);
  if (!trains_) return;
  run(running.backward, communication.backward, communication.beside_gradients);
  if (communication.gathers_again)
    run(running.backward, communication.forward, communication.beside_gradients);
}

BlockPasses OperatorTimer::time(const Block& block, const Dataflow& forward, const Load& load) const {
  BlockPasses passes;
  const Loop loop = forward.loops.empty() ? Loop{} : forward.loops.front();
  const double slices = std::max(1.0, std::ceil(load.tokens / loop.slice));
  const int count = static_cast<int>(forward.instructions.size());
  const int needless =
      trains_ && setup_.behaviour.pass.recomputes_only_what_is_saved ? first_needless(block, forward) : count;
  for (int index = 0; index < count; ++index) {
    const Instruction& instruction = forward.instructions[index];
    const Operation& operation = block.operation_of(instruction);
    const auto run = [&](const Load& piece, BlockTime& ahead, BlockTime& back) {
      std::visit(
          [&](const auto& work) {
            add(work, {forward, instruction, operation, piece, ahead, back});
          },
          operation.work);
    };
    if (index == needless) passes.checkpointed = passes.forward;
    const bool looped = loop.instructions.contains(index);
    if (!looped && operation.recomputed == Recomputed::no && !operation.detached) {
      run(load, passes.forward, passes.backward);
      continue;
    }
    const double times = looped ? slices : 1;
    BlockTime ahead;
    BlockTime back;
    run(load * (1 / times), ahead, back);
    passes.forward.add(ahead, times);
    if (!operation.detached) {
      passes.backward.add(back, times);
      if (looped && trains_) passes.backward.add(ahead, times);
    }
    if (operation.recomputed != Recomputed::no) passes.recomputed.add(ahead, times);
  }
  if (needless == count) passes.checkpointed = passes.forward;
  return passes;
}

double useful_flops(const Block& block, const Load& load, bool trains) {
  double flops = 0;
  for (const Operation& operation : block.operations) {
    const bool goes_back = trains && !operation.detached;
    if (const auto* matmul = std::get_if<Matmul>(&operation.work)) {
      const double passes = !goes_back ? 1 : (matmul->trains_weight ? 3 : 2);
      flops += passes * 2 * matmul->rows_per_token * load.tokens * matmul->k * matmul->n;
    } else if (const auto* attention = std::get_if<Attention>(&operation.work)) {
      flops += (goes_back ? 3 : 1) * attention->flops_per_pair * attention->pairs(load);
    } else if (const auto* recurrence = std::get_if<Recurrence>(&operation.work)) {
      flops += (goes_back ? 3 : 1) * recurrence->flops_per_token * load.tokens;
    }
  }
  return flops;
}

}  // namespace sim
