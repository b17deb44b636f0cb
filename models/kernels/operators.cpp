#include "models/kernels/operators.h"

#include "models/memory/model_state.h"

namespace sim {
namespace {

/// Flash attention's backward pass recomputes the scores: five matmuls to the forward pass's two.
constexpr double kFlashBackwardRatio = 2.5;
/// A weight gradient is added to an fp32 accumulator, which is read and written.
constexpr double kAccumulatedBytes = 8;
constexpr double kHalfATile = 64;

Seconds& part_of(BlockTime& pass, Group group) {
  if (group == Group::tp) return pass.tp;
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

}  // namespace

Fabric fabric_of(const Cluster& cluster, const Mesh& mesh, const Constants& constants) {
  const Device& device = cluster.pool_of(mesh.first_device()).device;
  return {.scale_up = {device.scale_up_bandwidth * constants.scale_up_efficiency,
                       Seconds(constants.scale_up_latency)},
          .network = {cluster.slowest_network(mesh) * constants.network_efficiency,
                      Seconds(constants.network_latency)},
          .all_reduce_passes = constants.all_reduce_passes};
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
      fabric_(fabric_of(setup.cluster, setup.execution.mesh, setup.constants)) {
  const Device& device = setup.device();
  half_ = device.bf16_flops * constants_.matmul_efficiency;
  // A device without fp8 units can still store weights in fp8, and multiplies in 16 bits.
  fp8_ = device.fp8_flops.per_second > 0 ? device.fp8_flops * constants_.fp8_efficiency : half_;
  const bool flash2 = constants_.uses_flash2(setup.execution.backend);
  attention_ = device.bf16_flops * std::min(flash2 ? constants_.flash2_ceiling : 1,
                                            constants_.attention_efficiency * constants_.attention_speed);
  memory_ = device.memory_bandwidth * constants_.memory_efficiency;
  const Grid grid = Grid::of(setup.execution);
  const auto span = [&](int stride, int ranks) {
    return widest_group(setup.cluster, setup.execution.mesh, stride, ranks);
  };
  groups_ = {span(1, grid.tp), span(grid.tp, grid.cp), span(grid.etp, grid.ep),
             span(1, setup.shape.experts > 0 ? grid.etp : 1)};
}

void OperatorTimer::add_kernels(BlockTime& pass, Seconds compute, double kernels) const {
  pass.compute += compute + Seconds(kernels * constants_.kernel_latency);
  pass.launching += constants_.launching(kernels);
}

/// `outputs` dot products of `depth` terms. A small product is split along its depth, so its partly filled
/// last wave at most doubles it.
Seconds OperatorTimer::product(double outputs, double depth, double bytes, FlopRate rate) const {
  const double computed = outputs + std::min(outputs, constants_.matmul_tail);
  return roofline(rate.time_for(2 * computed * depth), memory_.time_for(bytes));
}

void OperatorTimer::add(const Matmul& matmul, const Running& running) const {
  double rows = matmul.rows_per_token * running.load.tokens;
  if (rows <= 0) return;
  const FlopRate rate = matmul.fp8 ? fp8_ : half_;
  double slowdown = 1;
  double weights = matmul.k * matmul.n;
  if (matmul.routed_share > 0) {
    // Only the experts that some token chose are read.
    const double tokens_routed = rows / (matmul.groups * matmul.routed_share);
    // With 40 tokens an expert, the chance that one gets none is below a double's precision.
    const double unread =
        tokens_routed * matmul.routed_share > 40 ? 0 : std::pow(1 - matmul.routed_share, tokens_routed);
    const double experts_read = matmul.groups * (1 - unread);
    weights *= experts_read;
    slowdown = 1 / constants_.expert_speed;
    rows *= imbalance_;
    // Each expert's last tile of rows is partly empty.
    rows += std::min(rows, experts_read * kHalfATile);
  }
  const double element = matmul.fp8 ? 1 : kHalfBytes;
  const double activations = rows * (matmul.k * element + matmul.n * kHalfBytes);
  const int kernels = running.operation.kernels;
  const double stored = matmul.routed_share > 0 && has_mxfp4_experts(setup_) ? kMxfp4Bytes : element;
  add_kernels(running.forward,
              slowdown * product(rows * matmul.n, matmul.k, activations + weights * stored, rate), kernels);
  if (!trains_) return;
  add_kernels(running.backward,
              slowdown * product(rows * matmul.k, matmul.n, activations + weights * element, rate), kernels);
  if (!matmul.trains_weight) return;
  const double depth = rows * matmul.k * matmul.n / weights;
  add_kernels(running.backward,
              slowdown * product(weights, depth, activations + weights * kAccumulatedBytes, rate), kernels);
}

void OperatorTimer::add(const Attention& attention, const Running& running) const {
  const Load& load = running.load;
  const double pairs =
      attention.flash
          ? attention.padding * (load.pairs(attention.window) + constants_.attention_ramp * load.tokens)
          : load.squares;
  const Seconds compute =
      roofline((attention.flash ? attention_ : half_).time_for(attention.flops_per_pair * pairs),
               memory_.time_for(running.traffic()));
  const double backward_ratio = attention.flash ? kFlashBackwardRatio : 2;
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

void OperatorTimer::add(const Elementwise& elementwise, const Running& running) const {
  const double passes = std::max(1.0, elementwise.passes * constants_.elementwise_passes);
  const double traffic = running.traffic();
  add_kernels(running.forward, memory_.time_for(passes * traffic), running.operation.kernels);
  if (!trains_) return;
  // Gradients mirror the inputs and outputs, and what was saved is read as well.
  const double backward_traffic = traffic + running.bytes_of(running.operation.saved);
  add_kernels(running.backward, memory_.time_for(passes * backward_traffic), running.operation.kernels);
}

Seconds OperatorTimer::collective(Collective kind, double bytes, const Communication& communication) const {
  const GroupSpan span = groups_[static_cast<std::size_t>(communication.group)];
  switch (kind) {
    case Collective::all_gather:
    case Collective::reduce_scatter: return all_gather_time(bytes, span, fabric_);
    case Collective::all_reduce: return all_reduce_time(bytes, span, fabric_);
    case Collective::all_to_all:
      return all_to_all_time(bytes, span, fabric_,
                             constants_.dispatches_by_domain ? communication.copies : 1);
    case Collective::none: break;
  }
  return {};
}

void OperatorTimer::add(const Communication& communication, const Running& running) const {
  const double bytes =
      communication.bytes.at(running.load) * (communication.group == Group::ep ? imbalance_ : 1);
  const auto run = [&](BlockTime& pass, Collective kind, bool beside_matmuls) {
    if (kind == Collective::none) return;
    const Seconds time = collective(kind, bytes, communication);
    part_of(pass, communication.group) += time;
    if (beside_matmuls) pass.tp_beside_matmuls += time;
    pass.launching += constants_.launching_collectives(running.operation.kernels);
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
  for (int index = 0; index < std::ssize(forward.instructions); ++index) {
    const Instruction& instruction = forward.instructions[index];
    const Operation& operation = block.operation_of(instruction);
    const auto run = [&](const Load& piece, BlockTime& ahead, BlockTime& back) {
      std::visit(
          [&](const auto& work) {
            add(work, {forward, instruction, operation, piece, ahead, back});
          },
          operation.work);
    };
    const bool looped = loop.instructions.contains(index);
    if (!looped && operation.recomputed == Recomputed::no) {
      run(load, passes.forward, passes.backward);
      continue;
    }
    const double times = looped ? slices : 1;
    BlockTime ahead;
    BlockTime back;
    run(load * (1 / times), ahead, back);
    passes.forward.add(ahead, times);
    passes.backward.add(back, times);
    if (looped && trains_) passes.backward.add(ahead, times);
    if (operation.recomputed != Recomputed::no) passes.recomputed.add(ahead, times);
  }
  return passes;
}

double useful_flops(const Block& block, const Load& load, bool trains) {
  double flops = 0;
  for (const Operation& operation : block.operations) {
    if (const auto* matmul = std::get_if<Matmul>(&operation.work)) {
      const double passes = !trains ? 1 : (matmul->trains_weight ? 3 : 2);
      flops += passes * 2 * matmul->rows_per_token * load.tokens * matmul->k * matmul->n;
    } else if (const auto* attention = std::get_if<Attention>(&operation.work)) {
      flops += (trains ? 3 : 1) * attention->flops_per_pair * load.pairs(attention->window);
    }
  }
  return flops;
}

}  // namespace sim
