// A config leaves out what its model class implies, so each supported model_type says what that is.
#include "scenarios/hugging_face.h"

#include <map>

#include "models/execution.h"
#include "sim/base/document/field.h"
#include "sim/base/document/source.h"
#include "sim/base/quantity_text.h"

namespace sim {
namespace {

constexpr std::string_view kByHand =
    "give the shape by hand, as in {layers: 32, hidden: 4096, heads: 32, kv_heads: 8, ffn: 14336, vocab: "
    "128256}";

class Config {
 public:
  explicit Config(const Node& node) : node_(node) {}

  const Node* find(std::string_view key) const {
    const Node* value = node_.find(key);
    return value == nullptr || value->is_null() ? nullptr : value;
  }
  /// `absent` applies if the key is missing; null, which switches a feature off, is 0.
  int count(std::string_view key, int absent, int most = kWidest) const {
    if (node_.find(key) == nullptr) return absent;
    return find(key) == nullptr
               ? 0
               : static_cast<int>(read(key, [&](const Field& field) { return field.count(0, most); }));
  }
  int required(std::string_view key, int most = kWidest) const {
    if (count(key, 0, most) == 0) throw BadValue("{} is missing or 0; add it, or {}", key, kByHand);
    return count(key, 0);
  }
  bool flag(std::string_view key, bool absent = false) const {
    return find(key) == nullptr ? absent : read(key, [](const Field& field) { return field.boolean(); }) != 0;
  }
  std::vector<Node> list(std::string_view key) const {
    return find(key) != nullptr ? find(key)->items : std::vector<Node>{};
  }

  static constexpr int kWidest = 1 << 24;
  static constexpr int kMostUnits = 1 << 14;
  static constexpr int kMostLayers = 4096;

 private:
  std::int64_t read(std::string_view key, const std::function<std::int64_t(const Field&)>& reader) const {
    try {
      Diagnostics unused;
      return reader(Field(*find(key), unused));
    } catch (const BadValue& problem) {
      throw BadValue("{}: {}", key, problem.what());
    }
  }

  const Node& node_;
};

[[noreturn]] void unsupported(std::string_view what) {
  throw BadValue("{} is not supported; {}", what, kByHand);
}

/// `usual` holds the model class's defaults for the keys that a config may leave out.
ModelShape decoder(const Config& config, const ModelShape& usual = {}) {
  const auto size = [&](std::string_view key, int fallback, int most) {
    return fallback > 0 && config.find(key) == nullptr ? fallback : config.required(key, most);
  };
  ModelShape shape = usual;
  shape.layers = size("num_hidden_layers", usual.layers, Config::kMostLayers);
  shape.hidden = size("hidden_size", usual.hidden, Config::kWidest);
  shape.heads = size("num_attention_heads", usual.heads, Config::kMostUnits);
  shape.ffn = size("intermediate_size", usual.ffn, Config::kWidest);
  shape.vocab = size("vocab_size", usual.vocab, Config::kWidest);
  shape.kv_heads = config.count("num_key_value_heads", usual.kv_heads, Config::kMostUnits);
  shape.head_dim = config.count("head_dim", usual.head_dim, Config::kMostUnits);
  shape.max_positions = config.count("max_position_embeddings", usual.max_positions);
  shape.tied_embeddings = config.flag("tie_word_embeddings", usual.tied_embeddings);
  return shape;
}

ModelShape with_attention_bias(ModelShape shape, const Config& config, bool absent = false) {
  shape.qkv_bias = shape.out_bias = config.flag("attention_bias", absent);
  return shape;
}

/// `layer_types`, where a config has it, lists each layer's attention and overrides the class's pattern.
ModelShape with_window(ModelShape shape, const Config& config, int absent, int full_every = 0) {
  shape.sliding_window = config.count("sliding_window", absent);
  shape.full_attention_every = shape.sliding_window > 0 ? full_every : 0;
  const std::vector<Node> types = config.list("layer_types");
  if (types.empty() || shape.sliding_window == 0) return shape;
  const auto is_full = [](const Node& type) { return type.scalar == "full_attention"; };
  const auto first_full = std::find_if(types.begin(), types.end(), is_full);
  shape.full_attention_every =
      first_full == types.end() ? 0 : static_cast<int>(first_full - types.begin()) + 1;
  for (int layer = 0; layer < std::ssize(types); ++layer) {
    if (is_full(types[layer]) != (shape.window_in(layer) == kEveryToken))
      unsupported("a layer_types list that does not repeat");
  }
  return shape;
}

ModelShape with_qwen_window(const ModelShape& shape, const Config& config) {
  if (!config.flag("use_sliding_window")) return shape;
  const int full_layers = config.count("max_window_layers", 0);
  if (full_layers >= shape.layers) return shape;
  if (full_layers > 0) unsupported("a sliding window that starts at max_window_layers");
  return with_window(shape, config, 4096);
}

ModelShape with_experts(ModelShape shape, const Config& config, std::string_view count_key,
                        std::string_view width_key) {
  // Newer versions of transformers save every family's count under one name.
  shape.experts = config.required(
      config.find("num_local_experts") != nullptr ? "num_local_experts" : count_key, Config::kMostUnits);
  shape.top_k = config.required("num_experts_per_tok", shape.experts);
  shape.expert_ffn = config.required(width_key);
  return shape;
}

ModelShape with_shared_experts(ModelShape shape, const Config& config) {
  shape = with_experts(shape, config, "n_routed_experts", "moe_intermediate_size");
  if (config.count("moe_layer_freq", 1) != 1) unsupported("a moe_layer_freq other than 1");
  shape.shared_experts = config.count("n_shared_experts", 0, Config::kMostUnits);
  shape.dense_layers = std::min(shape.layers, config.count("first_k_dense_replace", 0));
  return shape;
}

ModelShape llama(const Config& config) {
  ModelShape shape = with_attention_bias(decoder(config), config);
  shape.mlp_bias = config.flag("mlp_bias");
  return shape;
}

ModelShape mistral(const Config& config) {
  return with_window(decoder(config, {.kv_heads = 8}), config, 4096);
}
ModelShape phi3(const Config& config) { return with_window(decoder(config), config, 0); }
ModelShape qwen2(const Config& config) {
  return with_qwen_window(decoder(config, {.qkv_bias = true}), config);
}

ModelShape mixtral(const Config& config) {
  return with_experts(with_window(decoder(config, {.kv_heads = 8}), config, 0), config, "num_local_experts",
                      "intermediate_size");
}

/// Qwen publishes each size of this family, dense or not, in block fp8 too.
ModelShape qwen3(const Config& config) {
  const ModelShape usual{.head_dim = 128, .qk_norm = true, .fp8_blocks = true};
  return with_qwen_window(with_attention_bias(decoder(config, usual), config), config);
}

ModelShape qwen3_moe(const Config& config) {
  ModelShape shape = with_qwen_window(
      with_attention_bias(decoder(config, {.qk_norm = true, .fp8_blocks = true}), config), config);
  if (config.count("decoder_sparse_step", 1) != 1) unsupported("a decoder_sparse_step other than 1");
  for (const Node& layer : config.list("mlp_only_layers")) {
    if (layer.scalar != std::to_string(shape.dense_layers++))
      unsupported("mlp_only_layers other than the first layers");
  }
  return with_experts(shape, config, "num_experts", "moe_intermediate_size");
}

ModelShape gemma(const Config& config, int vocab, int positions, bool qk_norm, int full_every) {
  const ModelShape usual{.layers = 26,
                         .hidden = 2304,
                         .heads = 8,
                         .kv_heads = 4,
                         .head_dim = 256,
                         .ffn = 9216,
                         .vocab = vocab,
                         .tied_embeddings = true,
                         .qk_norm = qk_norm,
                         .post_norms = true,
                         .max_positions = positions};
  return with_window(with_attention_bias(decoder(config, usual), config), config, 4096, full_every);
}

ModelShape gemma2(const Config& config) { return gemma(config, 256'000, 8192, false, 2); }
ModelShape gemma3(const Config& config) {
  return gemma(config, 262'208, 131'072, true,
               config.count("sliding_window_pattern", 6, Config::kMostLayers));
}

ModelShape deepseek_v2(const Config& config) {
  ModelShape shape = with_shared_experts(decoder(config), config);
  if (config.flag("attention_bias")) unsupported("attention_bias with latent attention");
  shape.kv_heads = shape.heads;
  shape.head_dim = 0;
  shape.mla = {config.count("q_lora_rank", 1536), config.required("kv_lora_rank"),
               config.required("qk_nope_head_dim", Config::kMostUnits),
               config.required("qk_rope_head_dim", Config::kMostUnits),
               config.required("v_head_dim", Config::kMostUnits)};
  return shape;
}

ModelShape deepseek_v3(const Config& config) {
  ModelShape shape = deepseek_v2(config);
  shape.router_bias = true;
  return shape;
}

ModelShape glm4_moe(const Config& config) {
  const ModelShape usual{
      .qkv_bias = config.flag("attention_bias"), .router_bias = true, .qk_norm = config.flag("use_qk_norm")};
  return with_shared_experts(decoder(config, usual), config);
}

ModelShape gpt_oss(const Config& config) {
  const ModelShape usual{.head_dim = 64, .mlp_bias = true, .router_bias = true, .attention_sinks = true};
  ModelShape shape = with_window(with_attention_bias(decoder(config, usual), config, true), config, 128, 2);
  const Node* quantization = config.find("quantization_config");
  const Node* method = quantization != nullptr ? quantization->find("quant_method") : nullptr;
  if (method != nullptr && method->scalar == name_of(Quantization::mxfp4))
    shape.quantization = Quantization::mxfp4;
  return with_experts(shape, config, "num_local_experts", "intermediate_size");
}

ModelShape gpt2(const Config& config) {
  const int hidden = config.required("n_embd", Config::kWidest / 4);
  const Node* dropout = config.find("resid_pdrop");
  return {.layers = config.required("n_layer", Config::kMostLayers),
          .hidden = hidden,
          .heads = config.required("n_head", Config::kMostUnits),
          .ffn = config.count("n_inner", 0) > 0 ? config.required("n_inner") : 4 * hidden,
          .vocab = config.required("vocab_size"),
          .gated = false,
          .tied_embeddings = config.flag("tie_word_embeddings", true),
          .qkv_bias = true,
          .out_bias = true,
          .mlp_bias = true,
          .norm_bias = true,
          .dropout = dropout == nullptr || parse_number(dropout->scalar) > 0,
          .learned_positions = config.required("n_positions"),
          .max_positions = config.required("n_positions")};
}

}  // namespace

ModelShape shape_of_config(const Node& config) {
  const std::map<std::string, ModelShape (*)(const Config&)> families{{"deepseek_v2", deepseek_v2},
                                                                      {"deepseek_v3", deepseek_v3},
                                                                      {"gemma2", gemma2},
                                                                      {"gemma3_text", gemma3},
                                                                      {"glm4_moe", glm4_moe},
                                                                      {"gpt2", gpt2},
                                                                      {"gpt_oss", gpt_oss},
                                                                      {"llama", llama},
                                                                      {"mistral", mistral},
                                                                      {"mixtral", mixtral},
                                                                      {"phi3", phi3},
                                                                      {"qwen2", qwen2},
                                                                      {"qwen3", qwen3},
                                                                      {"qwen3_moe", qwen3_moe}};
  // A multimodal config nests its text model.
  const Node* nested = config.find("text_config");
  const Node& text = nested != nullptr && nested->is_map() ? *nested : config;
  const Node* type = text.find("model_type");
  if (type == nullptr || !type->is_scalar()) throw BadValue("there is no model_type; {}", kByHand);
  const auto family = families.find(lower_case(trim(type->scalar)));
  if (family == families.end()) {
    std::vector<std::string> known;
    known.reserve(families.size());
    for (const auto& entry : families) known.push_back(entry.first);
    throw BadValue("the model_type {} is not one of {}; {}", in_quotes(type->scalar), one_of(known), kByHand);
  }
  ModelShape shape = family->second(Config(text));
  shape.name = family->first;
  if (shape.kv_heads == 0) shape.kv_heads = shape.heads;
  if (shape.head_dim == 0 && !shape.mla && shape.hidden % shape.heads == 0 &&
      shape.hidden / shape.heads <= Config::kMostUnits) {
    shape.head_dim = shape.hidden / shape.heads;
  }
  if (const Node* quantization = Config(config).find("quantization_config")) {
    const Node* method = quantization->find("quant_method");
    if (method != nullptr && method->scalar == name_of(Precision::fp8))
      shape.fp8_blocks = !Config(*quantization).list("weight_block_size").empty();
  }
  for (const Node& architecture : Config(config).list("architectures")) {
    if (architecture.scalar.ends_with("Classification")) shape.head = Head::value;
  }
  return shape;
}

ModelShape read_hugging_face_config(std::filesystem::path path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) path /= "config.json";
  const Node config = parse_yaml(read_source(path));
  try {
    ModelShape shape = shape_of_config(config);
    const std::string name = (path.stem() == "config" ? path.parent_path().filename() : path.stem()).string();
    if (!name.empty() && !name.starts_with('.')) shape.name = name;
    return shape;
  } catch (const BadValue& problem) {
    throw BadValue("in {}, {}", path.string(), problem.what());
  }
}

}  // namespace sim
