// What a framework does to the logits to get each token's log-probability. These tensors, of tokens x
// vocabulary elements, are usually most of a pass's peak, and frameworks differ in them by a factor of six.
#pragma once

#include <string_view>

#include <boost/container/static_vector.hpp>

namespace sim {

inline constexpr double kHalfBytes = 2;
inline constexpr double kFloatBytes = 4;

/// Sizes are in bytes for each logit, and leave out the operation's input.
struct LogitsOperation {
  std::string_view name;
  double result = 0;            ///< Later operations read this in place of the input. It is 0 if they do not.
  double forward_scratch = 0;   ///< It is alive together with `result`.
  double kept = 0;              ///< Training keeps this for the backward pass. It counts toward the scratch.
  double backward_scratch = 0;  ///< It is alive together with the gradients of the input and the result.
  double passes = 1;            ///< The operation moves its input and its outputs so often.
  int kernels = 1;
  bool keeps_input = false;
  bool keeps_result = false;
  bool makes_own_gradient = false;
  bool passes_gradient_on = false;  ///< The result's gradient is the input's, and no tensor of its own.
  bool only_for_entropy = false;
};

/// The operations in order, each added by the function of its name. The last gives the log-probabilities. If
/// it alone keeps its input, it writes the gradient over that.
class Loss {
 public:
  const auto& operations() const { return operations_; }

  Loss& upcast() {
    element_ = kFloatBytes;
    return add({.name = "cast to fp32", .result = element_});
  }
  /// The caller holds the last result until the backward pass has gone by.
  Loss& held_by_the_caller() {
    operations_.back().keeps_result = true;
    return *this;
  }
  Loss& clone() { return add({.name = "clone", .result = element_, .passes_gradient_on = true}); }
  /// A division by the temperature, or a slice that must be made contiguous.
  Loss& copy() { return add({.name = "copy", .result = element_}); }
  Loss& divide_in_place() { return add({.name = "temperature", .backward_scratch = element_, .passes = 2}); }
  /// Autograd differentiates a change to a view through a copy, a clone and the quotient.
  Loss& divide_a_view_in_place() {
    return add({.name = "temperature", .backward_scratch = 3 * element_, .passes = 2});
  }

  /// torch.compile fuses it into one kernel each way, so it makes nothing but its gradient.
  Loss& compiled_entropy() { return add_entropy({.backward_scratch = element_, .keeps_input = true}); }
  /// Under autocast, eager PyTorch makes a softmax, a cast and the temporary of logsumexp, all in fp32.
  Loss& eager_entropy() {
    return add_entropy({.forward_scratch = 3 * kFloatBytes,
                        .kept = 2 * kFloatBytes,
                        .backward_scratch = 4 * kFloatBytes,
                        .kernels = 6,
                        .keeps_input = true});
  }
  /// It keeps so many fp32 tensors, such as a clone and a softmax, and reuses one for its gradient.
  Loss& entropy_keeping(int tensors) {
    return add_entropy(
        {.forward_scratch = tensors * kFloatBytes, .kept = tensors * kFloatBytes, .kernels = 6});
  }
  /// It is sliced or fused, so only the fp32 tensors that training saves add up.
  Loss& entropy_saving(int tensors) {
    return add_entropy({.kept = tensors * kFloatBytes, .passes = 2, .kernels = 6});
  }

  /// FlashAttention's cross entropy, or any other that is one kernel each way.
  Loss& fused_cross_entropy() {
    return add({.name = "cross entropy", .passes = 1.5, .kernels = 2, .keeps_input = true});
  }
  /// It works on slices of the rows, and writes their gradients into a new tensor.
  Loss& sliced_cross_entropy() {
    return add({.name = "cross entropy",
                .passes = 4,
                .kernels = 8,
                .keeps_input = true,
                .makes_own_gradient = true});
  }
  /// Megatron's takes the maximum, subtracts, exponentiates, sums and divides, each in place.
  Loss& cross_entropy() {
    return add({.name = "cross entropy", .passes = 4, .kernels = 8, .keeps_input = true});
  }
  /// A shifted copy and its exponential, of which one is kept. The backward pass scatters into a tensor of
  /// zeros.
  Loss& log_softmax() { return add_log_softmax(element_); }
  /// The same, but the backward pass builds an int64 one-hot tensor and multiplies it by a mask.
  Loss& log_softmax_with_one_hot() { return add_log_softmax(2 * sizeof(std::int64_t) - element_); }

 private:
  Loss& add(const LogitsOperation& operation) {
    operations_.push_back(operation);
    return *this;
  }
  Loss& add_entropy(LogitsOperation operation) {
    operation.name = "entropy";
    operation.only_for_entropy = true;
    return add(operation);
  }
  Loss& add_log_softmax(double backward_scratch) {
    return add({.name = "log softmax",
                .forward_scratch = 2 * element_,
                .kept = element_,
                .backward_scratch = backward_scratch,
                .passes = 1.5,
                .kernels = 8});
  }

  boost::container::static_vector<LogitsOperation, 4> operations_;
  double element_ = kHalfBytes;  ///< The last result has so many bytes for each logit.
};

}  // namespace sim
