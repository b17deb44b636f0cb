#include "models/resharding.h"

#include "models/architecture/modules/builder.h"
#include "models/zero.h"

namespace sim {
namespace {

/// Piece `index` of `count` equal pieces.
struct Piece {
  int index = 0;
  int count = 1;

  bool meets(Piece other) const {
    return std::int64_t{index} * other.count < std::int64_t{other.index + 1} * count &&
           std::int64_t{other.index} * count < std::int64_t{index + 1} * other.count;
  }
  /// The share of the whole that lies in both.
  double shared_with(Piece other) const {
    const std::int64_t from = std::max(std::int64_t{index} * other.count, std::int64_t{other.index} * count);
    const std::int64_t to =
        std::min(std::int64_t{index + 1} * other.count, std::int64_t{other.index + 1} * count);
    if (count == 1 && other.count == 1) return 1;
    return to > from ? static_cast<double>(to - from) / count / other.count : 0;
  }
  bool operator==(const Piece&) const = default;
};

/// What one device holds of a class of tensors. Two slices of one layout are the same or disjoint.
struct Slice {
  int stage = 0;
  Piece experts;
  Piece features;
  Piece shard;  ///< ZeRO's, of what the others leave.

  double share() const { return 1.0 / experts.count / features.count / shard.count; }
  double shared_with(const Slice& other) const {
    // Most pairs have nothing in common, which is quicker to tell.
    if (!experts.meets(other.experts) || !features.meets(other.features) || !shard.meets(other.shard))
      return 0;
    return experts.shared_with(other.experts) * features.shared_with(other.features) *
           shard.shared_with(other.shard);
  }
  bool operator==(const Slice&) const = default;
};

/// Tensors whose specs cut them alike in the source, and alike in the destination.
struct TensorClass {
  bool expert = false;
  int source_pieces = 1;
  int destination_pieces = 1;
  std::vector<double> bytes;  ///< Whole, by destination stage and then source stage.
  std::vector<double> bytes_of_stage;
};

int feature_pieces(const Tensor& tensor, const Grid& grid) {
  for (const Dimension& dimension : tensor.dimensions) {
    if (dimension.axis == Axis::tp || dimension.axis == Axis::etp || dimension.axis == Axis::attention_tp)
      return dimension.slices(grid);
  }
  return 1;
}

/// Multi-token prediction is synced if it is trained and the destination drafts with it.
bool syncs_mtp(const RpcSetup& destination) {
  return destination.shape.train_mtp && destination.execution.draft_tokens > 0;
}

/// One side of the sync.
struct Side {
  Side(const RpcSetup& setup, RpcType type)
      : execution(setup.execution), tree(build_tree(setup.shape, execution, type)), zero(setup) {
    for (int stage = 0; stage < std::ssize(tree.layers_per_virtual_stage); ++stage) {
      stage_of_layer.insert(stage_of_layer.end(), tree.layers_per_virtual_stage[stage], stage % execution.pp);
    }
  }

  Slice slice_of(int rank, bool expert, int pieces) const {
    const Grid& grid = tree.grid;
    const int in_stage = rank % execution.devices_per_stage();
    const int inner = expert ? grid.etp : grid.tp;
    const int ep = expert ? grid.ep : 1;
    const int shards = zero.shards_weights() ? (expert ? zero.expert_ranks() : zero.dense_ranks()) : 1;
    const auto piece = static_cast<int>(std::int64_t{in_stage % inner} * pieces / inner);
    return {rank / execution.devices_per_stage(),
            {in_stage / inner % ep, ep},
            {piece, pieces},
            {in_stage / inner / ep % shards, shards}};
  }

  const Execution& execution;
  ModuleTree tree;
  ZeroSharding zero;
  std::vector<int> stage_of_layer;
};

class DemandCounter {
 public:
  DemandCounter(const RpcSetup& source, const RpcSetup& destination)
      : shape_(source.shape),
        cluster_(source.cluster),
        from_(source, syncs_mtp(destination) ? RpcType::train : RpcType::infer),
        to_(destination, syncs_mtp(destination) ? RpcType::generate : RpcType::infer) {
    add_block(kEmbeddingBlock, 0, 0, 1);
    add_block(kHeadBlock, from_.execution.pp - 1, to_.execution.pp - 1, 1);
    for (int block = to_.tree.first_vision_block;
         block < std::min(from_.tree.block_count(), to_.tree.block_count()); ++block) {
      const bool is_last = to_.tree.is_mtp(block);
      add_block(block, is_last ? from_.execution.pp - 1 : 0, is_last ? to_.execution.pp - 1 : 0,
                to_.tree.repeats(block));
    }
    const auto place_of = [&](int layer) {
      return std::tuple(to_.tree.block_of_layer[layer], from_.stage_of_layer[layer],
                        to_.stage_of_layer[layer]);
    };
    for (int layer = 0, run = 1; layer < shape_.layers; ++layer, ++run) {
      if (layer + 1 < shape_.layers && place_of(layer + 1) == place_of(layer)) continue;
      const auto [block, source_stage, destination_stage] = place_of(layer);
      add_block(block, source_stage, destination_stage, run);
      run = 0;
    }
  }

  ReshardingDemand count() {
    const std::vector<int> sources = from_.execution.mesh.devices();
    const std::vector<int> destinations = to_.execution.mesh.devices();
    for (int first = 0, end = 0; first < std::ssize(destinations); first = end) {
      const Location place = cluster_.locate(destinations[first]);
      const int domain_start = destinations[first] - place.index_in_domain;
      const int domain_end = std::min(domain_start + cluster_.pools[place.pool].scale_up_domain,
                                      cluster_.devices_of(place.pool).last_device() + 1);
      const auto rank_at = [](const std::vector<int>& devices, int device) {
        return static_cast<int>(std::lower_bound(devices.begin(), devices.end(), device) - devices.begin());
      };
      end = rank_at(destinations, domain_end);
      own_source_rank_.clear();
      for (int rank = first; rank < end; ++rank) {
        const int source_rank = rank_at(sources, destinations[rank]);
        own_source_rank_.push_back(
            source_rank < std::ssize(sources) && sources[source_rank] == destinations[rank] ? source_rank
                                                                                            : -1);
      }
      count_domain(first, rank_at(sources, domain_start), rank_at(sources, domain_end));
    }
    return demand_;
  }

 private:
  /// Both trees list a block's parameters in the same order.
  void add_block(int block, int source_stage, int destination_stage, int repeats) {
    const std::vector<Parameter>& wanted = to_.tree.blocks[block].parameters;
    const bool quantized = is_engine(to_.execution.backend);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Parameter& parameter = wanted[i];
      if (!parameter.trainable || (parameter.tied && to_.execution.pp == 1)) continue;
      const double bytes =
          parameter.tensor.whole_elements() * (quantized ? parameter.engine_bytes : kHalfBytes);
      TensorClass& tensors = class_of(
          parameter.expert, feature_pieces(from_.tree.blocks[block].parameters[i].tensor, from_.tree.grid),
          feature_pieces(parameter.tensor, to_.tree.grid));
      tensors.bytes[destination_stage * from_.execution.pp + source_stage] += repeats * bytes;
      tensors.bytes_of_stage[destination_stage] += repeats * bytes;
      const double parts = parameter.expert ? shape_.experts : 1;
      demand_.model += repeats * bytes;
      demand_.tensors += repeats * parts;
      demand_.largest_tensor = std::max(demand_.largest_tensor, bytes / parts);
    }
  }

  TensorClass& class_of(bool expert, int source_pieces, int destination_pieces) {
    for (TensorClass& known : classes_) {
      if (known.expert == expert && known.source_pieces == source_pieces &&
          known.destination_pieces == destination_pieces)
        return known;
    }
    const auto stages = static_cast<std::size_t>(to_.execution.pp);
    return classes_.emplace_back(TensorClass{expert, source_pieces, destination_pieces,
                                             std::vector<double>(stages * from_.execution.pp),
                                             std::vector<double>(stages)});
  }

  /// The destination ranks from `first`, one for each entry of own_source_rank_, lie in one scale-up domain
  /// with the source ranks from `source_first` up to `source_end`.
  void count_domain(int first, int source_first, int source_end) {
    const auto members = own_source_rank_.size();
    device_totals_.assign(members, {});
    double domain_fetches = 0;
    for (const TensorClass& tensors : classes_) {
      held_.clear();
      wanted_.clear();
      sources_.clear();
      for (int rank = source_first; rank < source_end; ++rank)
        add_if_new(held_, sources_.emplace_back(from_.slice_of(rank, tensors.expert, tensors.source_pieces)));
      for (std::size_t i = 0; i < members; ++i) {
        const Slice slice =
            to_.slice_of(first + static_cast<int>(i), tensors.expert, tensors.destination_pieces);
        const auto covered_by = [&](const Slice& source) {
          const double bytes = tensors.bytes[slice.stage * from_.execution.pp + source.stage];
          return bytes > 0 ? bytes * slice.shared_with(source) : 0;
        };
        const double needs = tensors.bytes_of_stage[slice.stage] * slice.share();
        double fetches = needs;
        for (const Slice& source : held_) fetches -= covered_by(source);
        device_totals_[i].needs += needs;
        device_totals_[i].lacks +=
            needs - (own_source_rank_[i] >= 0 ? covered_by(sources_[own_source_rank_[i] - source_first]) : 0);
        device_totals_[i].fetches += fetches;
        if (add_if_new(wanted_, slice)) domain_fetches += fetches;
      }
    }
    // Rounding to whole bytes turns the remainder of a subtraction into a true zero.
    for (const DeviceTotals& device : device_totals_) {
      demand_.device_needs = std::max(demand_.device_needs, std::round(device.needs));
      demand_.device_lacks = std::max(demand_.device_lacks, std::round(device.lacks));
      demand_.device_fetches = std::max(demand_.device_fetches, std::round(device.fetches));
      demand_.all_lack += std::round(device.lacks);
      demand_.all_fetch += std::round(device.fetches);
    }
    demand_.domain_fetches =
        std::max(demand_.domain_fetches, std::round(domain_fetches) / static_cast<double>(members));
    demand_.all_domains_fetch += std::round(domain_fetches);
  }

  static bool add_if_new(std::vector<Slice>& slices, const Slice& slice) {
    if (std::find(slices.begin(), slices.end(), slice) != slices.end()) return false;
    slices.push_back(slice);
    return true;
  }

  struct DeviceTotals {
    double needs = 0;
    double lacks = 0;
    double fetches = 0;
  };

  const ModelShape& shape_;
  const Cluster& cluster_;
  Side from_;
  Side to_;
  std::vector<TensorClass> classes_;
  ReshardingDemand demand_;
  // Scratch space for one domain.
  std::vector<int> own_source_rank_;
  std::vector<DeviceTotals> device_totals_;
  std::vector<Slice> sources_;
  std::vector<Slice> held_;
  std::vector<Slice> wanted_;
};

}  // namespace

ReshardingDemand resharding_demand(const RpcSetup& source, const RpcSetup& destination) {
  if (!destination.merges_adapters()) return DemandCounter(source, destination).count();
  const ModelShape merged = without_adapters(source.shape);
  return DemandCounter(source.on(merged), destination.on(merged)).count();
}

}  // namespace sim
