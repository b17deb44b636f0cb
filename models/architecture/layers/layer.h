// A model is a list of layers. Each is a mixer, which passes information between tokens, and an MLP.
//
// A kind of either is one header in this folder, with
//   in(shape, layer)  which gives the kind, if that layer of the model has it;
//   qualifier()       which goes before "layer" in the name that `sim memory` prints;
//   build(b, x)       which states its parameters and operations, and what a sequence keeps in the cache.
// Its members are what may differ from layer to layer. Equal layers are built and costed once.
#pragma once

#include <variant>

#include "models/architecture/layers/dense_mlp.h"
#include "models/architecture/layers/grouped_query_attention.h"
#include "models/architecture/layers/latent_attention.h"
#include "models/architecture/layers/mixture_of_experts.h"

namespace sim::modules {

// A layer has the first kind of each list that claims it, and the last kind claims every layer.
using Mixer = std::variant<LatentAttention, GroupedQueryAttention>;
using Mlp = std::variant<MixtureOfExperts, DenseMlp>;

struct Layer {
  Mixer mixer;
  Mlp mlp;

  static Layer in(const ModelShape& shape, int layer);
  Block build(const BlockOptions& options, std::vector<Dimension>& misfits) const;
  bool operator==(const Layer&) const = default;
};

}  // namespace sim::modules
