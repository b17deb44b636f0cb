#include "models/kernels/kernel_timer.h"

#include "models/architecture/loss.h"

namespace sim {
namespace {

/// A weight gradient is added to an fp32 accumulator, which is read and written.
constexpr double kAccumulatedBytes = 8;
constexpr double kHalfATile = 64;

double element_bytes(const Product& product) { return product.fp8 ? 1 : kHalfBytes; }
double matrices_of(const Product& product) { return std::max(1.0, product.experts); }

/// Each expert's last tile of rows is partly empty, and fp8 kernels have no tile below half the usual one.
double rows_computed(const Product& product) {
  const double rows = product.rows + std::min(product.rows, product.experts * kHalfATile);
  return product.fp8 ? std::max(rows, matrices_of(product) * kHalfATile) : rows;
}

}  // namespace

KernelTimer::KernelTimer(const Device& device, const Constants& constants, Backend backend)
    : constants_(constants),
      fuses_experts_(is_engine(backend)),
      half_(device.bf16_flops * constants.matmul_efficiency),
      // A device without fp8 units can still store weights in fp8, and multiplies in 16 bits.
      fp8_(device.fp8_flops.per_second > 0
               ? device.fp8_flops * constants.fp8_efficiency * (is_engine(backend) ? 1 : constants.fp8_speed)
               : half_),
      attention_(device.bf16_flops * std::min(constants.uses_flash2(backend) ? constants.flash2_ceiling : 1,
                                              constants.attention_efficiency * constants.attention_speed)),
      memory_(device.memory_bandwidth * constants.memory_efficiency),
      cache_reads_(device.memory_bandwidth *
                   std::min(1.0, constants.cache_read_efficiency * constants.cache_read_speed)) {}

/// The longer of compute and memory time rules; near the ridge neither hides the other fully:
///   t = longer + ridge_penalty x shorter^2 / longer
Seconds KernelTimer::roofline(Seconds compute, Seconds memory) const {
  const auto [shorter, longer] = std::minmax(compute, memory);
  return longer > Seconds() ? longer + constants_.ridge_penalty * shorter * (shorter / longer) : longer;
}

Seconds KernelTimer::latency(const Product& product) const {
  if (!is_fused(product)) return Seconds(constants_.matmul_latency);
  return Seconds(product.fp8 ? constants_.fused_fp8_expert_latency : constants_.fused_expert_latency);
}

/// There are `outputs` dot products of `depth` terms. A small product is split along its depth, so its partly
/// filled last wave at most doubles it.
///   compute = 2 x depth x (outputs + min(outputs, matmul_tail)) / rate
///   memory  = (inputs + outputs + weights) / bandwidth + depth / 1000 x matmul_depth_time
Seconds KernelTimer::multiply(const Product& product, double outputs, double depth,
                              double weight_bytes) const {
  FlopRate rate = product.fp8 ? fp8_ : half_;
  if (is_fused(product))
    rate = rate * (product.fp8 ? constants_.fused_fp8_expert_speed : constants_.fused_expert_speed);
  const double bytes = product.rows * (product.k * element_bytes(product) + product.n * kHalfBytes) +
                       matrices_of(product) * product.k * product.n * weight_bytes;
  const Seconds time =
      roofline(rate.time_for(2 * depth * (outputs + std::min(outputs, constants_.matmul_tail))),
               memory_.time_for(bytes) + Seconds(depth / 1000 * constants_.matmul_depth_time));
  return product.experts > 0 ? time / constants_.expert_speed : time;
}

/// An engine sizes its buffers for the case that every token chooses this rank's experts, and clears,
/// activates and sums them whole.
Seconds KernelTimer::forward(const Product& product) const {
  const Seconds time = multiply(product, rows_computed(product) * product.n, product.k,
                                product.stored_bytes.value_or(element_bytes(product)));
  if (!is_fused(product)) return time;
  const double passes = product.fp8 ? constants_.fused_fp8_expert_passes : constants_.fused_expert_passes;
  return time + memory_.time_for(passes * product.choices * product.n * kHalfBytes);
}

Seconds KernelTimer::input_gradient(const Product& product) const {
  return multiply(product, rows_computed(product) * product.k, product.n, element_bytes(product));
}

Seconds KernelTimer::weight_gradient(const Product& product) const {
  const double matrices = matrices_of(product);
  return multiply(product, matrices * product.k * product.n, rows_computed(product) / matrices,
                  kAccumulatedBytes);
}

///   flash pairs = padding x (the pairs that the mask leaves + attention_ramp x tokens)
Seconds KernelTimer::attention(const Attention& attention, const Load& load, double bytes) const {
  const Seconds memory = memory_.time_for(bytes);
  if (!attention.flash) return roofline(half_.time_for(attention.flops_per_pair * load.squares), memory);
  const double pairs = attention.padding * (attention.pairs(load) + constants_.attention_ramp * load.tokens);
  return Seconds(constants_.attention_latency) + roofline(pairs * per_pair(attention), memory);
}

Seconds KernelTimer::per_cached_token(const Attention& attention, Precision cache) const {
  return roofline(attention_.time_for(attention.decode_flops_per_pair),
                  cache_reads_.time_for(attention.cache_elements_per_token * bytes_of(cache)));
}

Seconds KernelTimer::scan(const Recurrence& recurrence, double tokens, double bytes) const {
  const bool is_delta = recurrence.rule == Recurrence::Rule::delta;
  return roofline(half_.time_for(recurrence.flops_per_token * tokens), memory_.time_for(bytes)) /
         (is_delta ? constants_.delta_scan_speed : constants_.mamba_scan_speed);
}

Seconds KernelTimer::moving_states(const Recurrence& recurrence, double states) const {
  return memory_.time_for(states * recurrence.state_bytes) / constants_.state_update_speed;
}

}  // namespace sim
