// A block is the embedding, one kind of layer, the head, or a part of a vision tower or of a
// multi-token-prediction module, as one device runs it. Its modules state their
// parameters and operations once; parameter counts, memory, time and resharding all derive from that.
#pragma once

#include <cmath>
#include <variant>

#include "models/architecture/sharding.h"
#include "models/memory/dataflow.h"

namespace sim {

struct Module {
  std::string_view name;
  int parent = -1;
};

struct Parameter {
  std::string_view name;
  Tensor tensor;
  int module = 0;
  double local_elements = 0;
  bool trainable = true;
  bool adapter = false;    ///< LoRA's.
  bool expert = false;     ///< Its first dimension counts routed experts.
  bool tied = false;       ///< The embedding's matrix, used again.
  float engine_bytes = 2;  ///< An engine stores each element in so many, with its scales and padding.
};

/// [rows, k] x [k, n], once for each of `groups` experts.
struct Matmul {
  double rows_per_token = 1;
  double k = 0;
  double n = 0;
  double groups = 1;
  double routed_share = 0;  ///< The share of all tokens that one expert sees; 0 for a dense matmul.
  bool trains_weight = true;
  bool fp8 = false;
  float packed_bytes = 0;  ///< If positive, a weight's element takes so many, and is widened as it is read.
};

/// Which tokens a query sees.
struct Reach {
  enum class Mask : std::uint8_t {
    latest,     ///< It sees the latest `window` tokens, or any others that are as many.
    own_chunk,  ///< The sequence is cut every `window` tokens, and it sees back to the last cut.
    own_image,  ///< It sees `window` patches of its image, on every side.
  };

  int window = kEveryToken;
  Mask mask = Mask::latest;

  /// Gives the pairs of a query and a key in one sequence.
  double pairs_in(double length) const {
    if (mask == Mask::latest) return Load::of_sequence(length, window).window_pairs;
    if (mask == Mask::own_image) return length * std::min<double>(length, window);
    const double rest = std::fmod(length, window);
    return ((length - rest) * window + rest * rest) / 2;
  }
};

/// The products of queries with keys, of scores with values, or both.
struct Attention {
  double flops_per_pair = 0;
  double padding = 1;  ///< Flash kernels exist for head sizes that are multiples of 32, and pad the others.
  bool flash = true;   ///< Plain attention also computes the pairs that its mask hides.
  bool is_summed = true;  ///< Whether a Load counts the pairs of this reach.
  Reach reach;
  double ring_bytes_per_token = 0;  ///< Keys and values passed on at each step of ring context parallelism.
  double cache_elements_per_token = 0;  ///< Decoding reads these for each token that a query sees.
  double decode_flops_per_pair = 0;

  /// Pairs that the load does not count are those of sequences as long as its mean token's.
  double pairs(const Load& load) const {
    if (is_summed) return load.pairs(reach.window);
    if (load.squares <= 0) return 0;
    const double length = load.squares / load.tokens;
    return load.tokens / length * reach.pairs_in(length);
  }
};

/// A state of fixed size that each token reads and updates. Decoding does just that, and a longer run of
/// tokens is scanned in chunks.
struct Recurrence {
  enum class Rule : std::uint8_t { delta, state_space };

  Rule rule = Rule::delta;
  double flops_per_token = 0;  ///< Of the scan.
  double state_bytes = 0;      ///< Of one sequence.
};

/// Bound by memory bandwidth: it reads its inputs and writes its outputs `passes` times.
struct Elementwise {
  double passes = 1;
  bool is_loss = false;
};

enum class Collective : std::uint8_t { none, all_gather, reduce_scatter, all_reduce, all_to_all };
enum class Group : std::uint8_t { tp, cp, ep, etp, attention_tp };

struct Communication {
  Group group = Group::tp;
  Size bytes;
  Collective forward = Collective::none;
  Collective backward = Collective::none;
  bool gathers_again = false;     ///< The backward pass repeats the forward one, since only a shard was kept.
  bool beside_gradients = false;  ///< The backward pass runs it beside a matmul's gradients.
  int copies = 1;                 ///< Of each token among the bytes of an all-to-all.
};

/// Costed elsewhere, or free.
struct NoWork {};

using Work = std::variant<NoWork, Matmul, Attention, Recurrence, Elementwise, Communication>;

enum class Recomputed : std::uint8_t {
  no,
  yes,
  with_outputs,  ///< Its outputs are dropped too, although later operations need them.
};

/// Where the gradient of an operation's first input lives.
enum class InputGradient : std::uint8_t { new_tensor, same_as_output, over_saved_tensor };

struct Operation {
  Work work;
  ValueList saved;  ///< Kept for the backward pass.
  Size backward_scratch;
  MemoryKind scratch_kind = MemoryKind::buffers;
  InputGradient input_gradient = InputGradient::new_tensor;
  Recomputed recomputed = Recomputed::no;
  bool detached = false;  ///< No gradient passes through it, so it has no backward pass and saves nothing.
  int kernels = 1;
  int module = 0;
};

/// What a sequence keeps in an engine's cache for one layer, on one device:
///   bytes = fixed_bytes + the bytes of an element x elements_per_token x min(length, tokens_kept)
struct SequenceState {
  double elements_per_token = 0;
  int tokens_kept = kEveryToken;
  double fixed_bytes = 0;
};

struct Block {
  std::vector<Module> modules;  ///< Parents before children; the first is the block itself.
  std::vector<Parameter> parameters;
  Dataflow forward;
  std::vector<Operation> operations;  ///< Indexed by an instruction's origin.
  InstructionRange chunkable;         ///< Where logits_chunk or mlp_chunk looks for its region.
  boost::container::static_vector<SequenceState, 5> cache;
  bool makes_logits = false;
  std::array<std::string_view, 2> qualifiers;  ///< A layer's mixer and its MLP give one each.

  /// Gives "head", say, or "windowed_moe_layer".
  std::string name() const {
    return std::string(qualifiers[0]).append(qualifiers[1]).append(modules.front().name);
  }
  const Operation& operation_of(const Instruction& instruction) const {
    return operations[instruction.origin];
  }
};

}  // namespace sim
