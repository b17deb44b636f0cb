#include "models/architecture/modules/modules.h"

namespace sim::modules {
namespace {

/// Turns a Loss into the block's operations, one at a time.
class LossWriter {
 public:
  LossWriter(BlockBuilder& b, const Activation& logits) : b_(b), logits_(logits), current_(logits.value) {}

  /// An operation with no result of its own still writes a value, of no size, that the last operation reads.
  /// So the backward pass comes by it while the gradient of the logits is alive.
  void add(const LogitsOperation& stated) {
    const ValueId result = b_.value({logits_.size(stated.result), MemoryKind::logits});
    Operation& operation = write(stated, {current_}, result);
    if (stated.passes_gradient_on) operation.input_gradient = InputGradient::same_as_output;
    if (stated.keeps_result) operation.saved.push_back(result);
    if (stated.result > 0) {
      current_ = result;
      is_kept_ = stated.keeps_result;
    } else {
      branches_.push_back(result);
      is_kept_ |= stated.keeps_input;
    }
  }

  /// So many more 16-bit copies of the logits stay alive until the loss is done with.
  void hold_copies(double count) {
    const ValueId copies = b_.constant(logits_.size() * count, MemoryKind::logits);
    const ValueId done = b_.value({});
    b_.operation("further copies", Elementwise{}, {current_}, {done, copies}, {copies});
    branches_.insert(branches_.end(), {done, copies});
  }

  Activation finish(const LogitsOperation& stated) {
    const Activation result = b_.activation(logits_.rows, kFloatBytes / kHalfBytes);
    ValueList inputs{current_};
    inputs.insert(inputs.end(), branches_.begin(), branches_.end());
    Operation& operation = write(stated, inputs, result.value);
    if (stated.keeps_input && !is_kept_ && !stated.makes_own_gradient)
      operation.input_gradient = InputGradient::over_saved_tensor;
    return result;
  }

 private:
  Operation& write(const LogitsOperation& stated, const ValueList& inputs, ValueId result) {
    ValueList outputs{result};
    ValueList saved;
    if (stated.keeps_input) saved.push_back(current_);
    const double kept = b_.options().trains() ? stated.kept : 0;
    if (kept > 0) saved.push_back(outputs.emplace_back(b_.constant(logits_.size(kept), MemoryKind::logits)));
    if (stated.forward_scratch > kept)
      outputs.push_back(b_.constant(logits_.size(stated.forward_scratch - kept), MemoryKind::logits));
    Operation& operation = b_.operation(stated.name, Elementwise{.passes = stated.passes, .is_loss = true},
                                        inputs, outputs, saved);
    operation.backward_scratch = logits_.size(stated.backward_scratch);
    operation.scratch_kind = MemoryKind::logits;
    operation.kernels = stated.kernels;
    return operation;
  }

  BlockBuilder& b_;
  const Activation& logits_;
  ValueId current_;       ///< The next operation reads this.
  bool is_kept_ = false;  ///< Whether an operation so far keeps it, so that it cannot be overwritten.
  ValueList branches_;
};

}  // namespace

Activation log_probabilities(BlockBuilder& b, const Activation& logits) {
  const auto scope = b.module("loss");
  const BlockOptions& options = b.options();
  LossWriter writer(b, logits);
  if (options.logits_copies > 0 && !options.execution.fused_loss) writer.hold_copies(options.logits_copies);
  const auto& operations = options.behaviour.loss.operations();
  for (auto stated = operations.begin(); stated + 1 != operations.end(); ++stated) {
    if (!stated->only_for_entropy || options.behaviour.computes_entropy) writer.add(*stated);
  }
  return writer.finish(operations.back());
}

}  // namespace sim::modules
