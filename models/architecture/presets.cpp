#include "models/architecture/presets.h"

#include <algorithm>

#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::string_view kModelTable =
#include "models/data/models.csv.inc"
    ;

ModelShape shape_of_row(const TableRow& row) {
  const auto count = [&](const char* column) {
    return row.at(column).empty() ? 0 : static_cast<int>(parse_count(row.at(column)));
  };
  const std::vector<std::string_view> traits = split(row.at("traits"), ' ');
  const auto has = [&](std::string_view trait) {
    return std::count(traits.begin(), traits.end(), trait) > 0;
  };
  ModelShape shape{.name = row.at("name"),
                   .layers = count("layers"),
                   .hidden = count("hidden"),
                   .heads = count("heads"),
                   .kv_heads = count("kv_heads"),
                   .head_dim = count("head_dim"),
                   .ffn = count("ffn"),
                   .vocab = count("vocab"),
                   .gated = has("gated"),
                   .tied_embeddings = has("tied_embeddings"),
                   .qkv_bias = has("qkv_bias"),
                   .out_bias = has("out_bias"),
                   .mlp_bias = has("mlp_bias"),
                   .norm_bias = has("norm_bias"),
                   .router_bias = has("router_bias"),
                   .qk_norm = has("qk_norm"),
                   .post_norms = has("post_norms"),
                   .attention_sinks = has("attention_sinks"),
                   .dropout = has("dropout"),
                   .learned_positions = count("learned_positions"),
                   .max_positions = count("max_positions"),
                   .sliding_window = count("sliding_window"),
                   .full_attention_every = count("full_attention_every"),
                   .experts = count("experts"),
                   .top_k = count("top_k"),
                   .expert_ffn = count("expert_ffn"),
                   .shared_experts = count("shared_experts"),
                   .dense_layers = count("dense_layers"),
                   .quantization = has("mxfp4") ? Quantization::mxfp4 : Quantization::none};
  if (has("fp8_blocks")) shape.fp8_blocks = true;
  if (count("kv_rank") > 0) {
    shape.mla = {count("q_rank"), count("kv_rank"), count("nope_dim"), count("rope_dim"), count("v_dim")};
  }
  return shape;
}

/// Drops the organisation and the words that name a tuning or a release, which leave the shape as it is.
/// Any other word may change it (Qwen2.5-VL-7B, Qwen2.5-7B-AWQ), so it stays and the name finds nothing.
std::string without_tuning(std::string_view name) {
  constexpr auto kTunings = std::to_array<std::string_view>(
      {"instruct", "base", "chat", "it", "pt", "hf", "thinking", "meta", "v0.1", "2507", "0324"});
  std::string kept;
  const std::string lowered = lower_case(trim(name.substr(name.rfind('/') + 1)));
  for (const std::string_view word : split(lowered, '-')) {
    if (std::count(kTunings.begin(), kTunings.end(), word) > 0) continue;
    kept.append(kept.empty() ? "" : "-").append(word);
  }
  return kept;
}

}  // namespace

const std::vector<ModelPreset>& model_presets() {
  static const std::vector<ModelPreset> presets = [] {
    std::vector<ModelPreset> all;
    for (const TableRow& row : read_table(kModelTable))
      all.push_back({shape_of_row(row), row.at("hub_name")});
    return all;
  }();
  return presets;
}

const ModelShape& find_model_preset(std::string_view name) {
  const std::string wanted = without_tuning(name);
  std::vector<std::string> names;
  for (const auto& [shape, hub_name] : model_presets()) {
    if (wanted == without_tuning(shape.name) || wanted == without_tuning(hub_name)) return shape;
    names.push_back(shape.name);
  }
  const auto match = closest(wanted, names);
  throw BadValue(
      "unknown model {}; {}`sim list models` shows the presets, and {{config: PATH}} reads a config.json",
      in_quotes(name), match ? fmt::format("did you mean '{}'? ", *match) : "");
}

}  // namespace sim
