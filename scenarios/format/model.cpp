#include "models/architecture/presets.h"
#include "scenarios/format/sections.h"
#include "scenarios/hugging_face.h"

namespace sim {
namespace {

constexpr int kMostLayers = 4096;
constexpr int kMostUnits = 1 << 14;
constexpr int kWidest = 1 << 24;

const Keys<LatentShape>& latent_keys() {
  using L = LatentShape;
  static const Keys<L> keys{
      count_key({"q_rank", "0", "rank of the query latent; 0 projects queries directly"}, &L::q_rank, 0,
                kWidest),
      count_key({"kv_rank", "required", "rank of the key and value latent"}, &L::kv_rank, 1, kWidest),
      count_key({"nope_dim", "required", "a head's query and key width without rotary embedding"},
                &L::nope_dim, 1, kMostUnits),
      count_key({"rope_dim", "required", "and with it"}, &L::rope_dim, 0, kMostUnits),
      count_key({"v_dim", "required", "a head's value width"}, &L::v_dim, 1, kMostUnits),
  };
  return keys;
}

void read_latent_attention(const Field& field, ModelShape& shape) {
  const bool is_new = !shape.mla;
  read_keys(field, latent_keys(), shape.mla ? *shape.mla : shape.mla.emplace());
  if (is_new) require_keys(field, {"kv_rank", "nope_dim", "rope_dim", "v_dim"});
}

const Keys<ModelShape>& model_keys() {
  using M = ModelShape;
  static const Keys<M> keys{
      {{"preset", "none", "start from this preset (`sim list models`) or Hub name"}},
      {{"config", "none", "start from this Hugging Face `config.json`, or its folder"}},
      value_key({"name", "the preset's, or the role",
                 "what messages call the model, and the path that `sim export` gives it"},
                &M::name),
      count_key({"layers", "required", "transformer layers"}, &M::layers, 1, kMostLayers),
      count_key({"hidden", "required", "width of the residual stream"}, &M::hidden, 1, kWidest),
      count_key({"heads", "required", "attention heads"}, &M::heads, 1, kMostUnits),
      count_key({"kv_heads", "`heads`", "key and value heads"}, &M::kv_heads, 1, kMostUnits),
      count_key({"head_dim", "`hidden` / `heads`", "width of a head"}, &M::head_dim, 1, kMostUnits),
      count_key({"ffn", "required for dense layers", "width of the MLP"}, &M::ffn, 1, kWidest),
      count_key({"vocab", "required", "vocabulary size, before padding"}, &M::vocab, 1, kWidest),
      value_key({"gated", "true", "MLPs have a gate, as in SwiGLU"}, &M::gated),
      value_key({"tied_embeddings", "false", "the head uses the embedding's matrix"}, &M::tied_embeddings),
      value_key({"qkv_bias", "false", "biases on queries, keys and values"}, &M::qkv_bias),
      value_key({"out_bias", "false", "a bias on attention's output"}, &M::out_bias),
      value_key({"mlp_bias", "false", "biases in MLPs and experts"}, &M::mlp_bias),
      value_key({"norm_bias", "false", "norms have a bias, as LayerNorm does"}, &M::norm_bias),
      value_key({"router_bias", "false", "the router has a bias for each expert"}, &M::router_bias),
      value_key({"qk_norm", "false", "queries and keys are normalised"}, &M::qk_norm),
      value_key({"post_norms", "false", "a norm also follows attention and the MLP, as in Gemma"},
                &M::post_norms),
      value_key({"attention_sinks", "false", "each head has a learned sink"}, &M::attention_sinks),
      value_key({"dropout", "false", "training keeps dropout masks"}, &M::dropout),
      count_key({"learned_positions", "0", "size of a learned position table; 0 is rotary embedding"},
                &M::learned_positions, 0, kWidest),
      count_key({"max_positions", "unknown", "the longest context that the model's config allows"},
                &M::max_positions, 1, kWidest),
      count_key({"sliding_window", "0", "tokens that attention looks back; 0 is all"}, &M::sliding_window, 0,
                kWidest),
      count_key({"full_attention_every", "0", "every so many layers, one has no window; 0 is never"},
                &M::full_attention_every, 0, kMostLayers),
      count_key({"experts", "0", "routed experts a layer; 0 is a dense model"}, &M::experts, 0, kMostUnits),
      count_key({"top_k", "required with experts", "experts that a token is sent to"}, &M::top_k, 0,
                kMostUnits),
      count_key({"expert_ffn", "required with experts", "width of an expert"}, &M::expert_ffn, 0, kWidest),
      count_key({"shared_experts", "0", "experts that every token passes through"}, &M::shared_experts, 0,
                kMostUnits),
      count_key({"dense_layers", "0", "first layers that have an MLP instead of experts"}, &M::dense_layers,
                0, kMostLayers),
      {{"mla", "none", "multi-head latent attention: a map"},
       read_latent_attention,
       [](const M& shape) { return shape.mla ? write_keys(latent_keys(), *shape.mla) : Node(); }},
      value_key({"quantization", "`none`",
                 "or `mxfp4`: an engine keeps the experts in 4 bits, unless the model is trained"},
                &M::quantization),
      value_key({"fp8_blocks", "unknown", "its fp8 checkpoint has a scale for each block of 128 x 128"},
                &M::fp8_blocks),
      value_key({"head", "`lm`", "or `value`, for a critic or a reward model"}, &M::head),
      count_key({"lora_rank", "0", "train only adapters of this rank, on every linear layer but the head"},
                &M::lora_rank, 0, kMostUnits),
  };
  return keys;
}

void check_experts(const Field& field, const ModelShape& shape) {
  if (shape.top_k < 1 || shape.top_k > shape.experts) {
    field.at({"top_k"}).error(
        fmt::format("a model with {0} experts needs a top_k from 1 to {0}", shape.experts));
  }
  if (shape.expert_ffn == 0) field.at({"expert_ffn"}).error("a model with experts needs their width");
  if (shape.dense_layers > shape.layers) {
    field.at({"dense_layers"})
        .error(fmt::format("{} is more than the model's {} layers", shape.dense_layers, shape.layers));
  }
}

void complete_and_check(const Field& field, ModelShape& shape) {
  if (shape.kv_heads == 0) shape.kv_heads = shape.heads;
  if (shape.head_dim == 0 && !shape.mla) {
    shape.head_dim = shape.hidden / shape.heads;
    if (shape.hidden % shape.heads != 0 || shape.head_dim > kMostUnits) {
      field.at({"heads"}).error(
          fmt::format("hidden / heads = {} / {} is no head width; give head_dim", shape.hidden, shape.heads));
    }
  }
  if (!shape.mla && shape.heads % shape.kv_heads != 0) {
    field.at({"kv_heads"})
        .error(fmt::format("{} does not divide the {} attention heads", shape.kv_heads, shape.heads));
  }
  if (shape.ffn == 0 && (shape.experts == 0 || shape.dense_layers > 0))
    require_keys(field, {"ffn"}, "of a model with dense layers");
  if (shape.experts > 0) check_experts(field, shape);
}

void warn_of_idle_keys(const Field& field, const ModelShape& shape) {
  const Node values = write_keys(model_keys(), shape);
  const Node defaults = write_keys(model_keys(), ModelShape{.kv_heads = shape.heads});
  const auto idle = [&](bool unused, std::initializer_list<std::string_view> keys, std::string_view why) {
    for (const std::string_view key : keys) {
      if (!unused || !field.has(key)) continue;
      if (defaults.find(key) == nullptr || defaults.find(key)->scalar != values.find(key)->scalar) {
        field.at({key}).warn(fmt::format("has no effect: {}", why));
      }
    }
  };
  idle(shape.experts == 0,
       {"top_k", "expert_ffn", "shared_experts", "dense_layers", "router_bias", "quantization"},
       "the model has no experts");
  idle(shape.mla.has_value(), {"kv_heads", "head_dim", "qkv_bias", "out_bias", "qk_norm"},
       "mla gives the shape of attention");
  idle(shape.sliding_window == 0, {"full_attention_every"}, "the model has no sliding_window");
}

}  // namespace

ModelShape read_model(const Field& field) {
  // A Hub name stays the model's name, so that an export launches that tuning and not the base model.
  const auto named_preset = [](const std::string& name) {
    ModelShape found = find_model_preset(name);
    if (name.find('/') != std::string::npos) found.name = trim(name);
    return found;
  };
  if (!field.node().is_map()) return named_preset(field.text());
  ModelShape shape{.name = field.key()};
  if (field.node().entries.empty()) return shape;
  const auto preset = field.find("preset");
  const auto config = field.find("config");
  if (preset && config) throw BadValue("a model starts from a preset or from a config, not both; remove one");
  if (preset) preset->attempt([&] { shape = named_preset(preset->text()); });
  if (config) config->attempt([&] { shape = read_hugging_face_config(path_in(*config)); });
  read_keys(field, model_keys(), shape);
  if (!preset && !config && field.ok())
    require_keys(field, {"layers", "hidden", "heads", "vocab"}, "of a model with no preset or config");
  if (field.ok()) complete_and_check(field, shape);
  if (field.ok()) warn_of_idle_keys(field, shape);
  return shape;
}

Node write_model(const ModelShape& shape) {
  return shape.known() ? write_keys(model_keys(), shape) : Node::map();
}

std::vector<KeySection> model_sections() {
  return {{"models.ROLE", model_keys()}, {"models.ROLE.mla", latent_keys()}};
}

}  // namespace sim
