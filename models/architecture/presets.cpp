#include "models/architecture/presets.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::string_view kModelTable =
#include "models/data/models.csv.inc"
    ;

/// The words after the name of one entry of the `more` column.
class Values {
 public:
  explicit Values(std::vector<std::string_view> words) : words_(std::move(words)) {}

  int next() { return static_cast<int>(parse_count(words_.at(++place_))); }
  std::vector<int> rest() {
    std::vector<int> counts;
    while (place_ + 1 < words_.size()) counts.push_back(next());
    return counts;
  }
  /// A word such as mamba*3 stands for a run.
  template <class Kind>
  std::vector<Kind> kinds() const {
    std::vector<Kind> all;
    for (const std::string_view word : std::span(words_).subspan(1)) {
      const std::vector<std::string_view> run = split(word, '*');
      all.insert(all.end(), run.size() > 1 ? parse_count(run[1]) : 1, parse_enum<Kind>(run[0]));
    }
    return all;
  }

 private:
  std::vector<std::string_view> words_;
  std::size_t place_ = 0;
};

void add_entry(ModelShape& shape, std::string_view entry) {
  using M = ModelShape;
  const std::string_view key = entry.substr(0, entry.find(' '));
  Values v(split(entry, ' '));
  for (const auto& [name, member] : {std::pair("v_dim", &M::v_dim),
                                     {"attention_chunk", &M::attention_chunk},
                                     {"residual_streams", &M::residual_streams},
                                     {"shared_expert_ffn", &M::shared_expert_ffn},
                                     {"expert_latent", &M::expert_latent},
                                     {"mtp_layers", &M::mtp_layers}}) {
    if (key == name) shape.*member = v.next();
  }
  if (key == "mixers") shape.mixers = v.kinds<MixerKind>();
  if (key == "mlps") shape.mlps = v.kinds<MlpKind>();
  if (key == "quantization") std::ranges::copy(v.kinds<Quantization>(), shape.quantization.of_part.begin());
  if (key == "windowed_heads") shape.windowed_heads = {v.next(), v.next(), v.next(), v.next(), v.next() != 0};
  if (key == "delta_net") shape.delta_net = {v.next(), v.next(), v.next(), v.next()};
  if (key == "mamba") shape.mamba = {v.next(), v.next(), v.next(), v.next()};
  if (key == "mamba_chunk") shape.mamba->chunk = v.next();
  if (key == "indexer") shape.indexer = {v.next(), v.next(), v.next()};
  if (key == "compression") shape.compression = {v.next(), v.next(), v.next()};
  if (key == "vision") {
    shape.vision = {v.next(), v.next(), v.next(), v.next(), v.next(), v.next(), v.next() != 0,
                    v.next(), v.next(), v.next(), v.next(), v.next(), v.next(), v.rest()};
  }
}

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
                   .attention_gate = has("attention_gate"),
                   .keys_as_values = has("keys_as_values"),
                   .qk_norm_spans_heads = has("qk_norm_spans_heads"),
                   .fp32_state = !has("16_bit_state"),
                   .shared_expert_gate = has("shared_expert_gate")};
  for (const Quantization format : {Quantization::mxfp4, Quantization::fp8, Quantization::int4}) {
    if (has(name_of(format))) shape.quantization = WeightFormats::usual(format, shape.experts > 0);
  }
  if (!row.at("more").empty()) {
    for (const std::string_view entry : split(row.at("more"), ';')) add_entry(shape, trim(entry));
  }
  if (has("fp8_blocks")) shape.fp8_blocks = true;
  if (count("kv_rank") > 0) {
    shape.mla = {count("q_rank"), count("kv_rank"), count("nope_dim"), count("rope_dim"), count("v_dim")};
  }
  return shape;
}

/// Trainers save to folders such as global_step_40/actor/huggingface, or checkpoint-500.
bool is_part_of_a_checkpoint(std::string_view folder) {
  constexpr auto kNumbered = std::to_array<std::string_view>(
      {"global_step_", "global_step", "checkpoint-", "step_", "step-", "iter_", "epoch_"});
  constexpr auto kPlain = std::to_array<std::string_view>(
      {"", "actor", "critic", "policy", "weights", "huggingface", "hf", "checkpoints"});
  const auto is_numbered = [&](std::string_view start) {
    return folder.starts_with(start) && all_digits(folder.substr(start.size()));
  };
  return std::ranges::count(kPlain, folder) > 0 || std::ranges::any_of(kNumbered, is_numbered);
}

std::string without_words(std::string_view name, std::span<const std::string_view> dropped) {
  std::string kept;
  for (const std::string_view word : split(name, '-')) {
    if (std::ranges::count(dropped, word) == 0) kept.append(kept.empty() ? "" : "-").append(word);
  }
  return kept;
}

/// A later release of a model keeps its shape. It has a preset of its own only if its context grew.
std::string without_date(std::string_view name) {
  return without_words(name, std::to_array<std::string_view>({"2507", "0324", "0528", "0905"}));
}

/// Most commands want one preset, and reading them all would take longer than their estimates.
class PresetFinder {
 public:
  PresetFinder() {
    for (const std::string_view line : split(kModelTable, '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      if (header_.empty()) {
        header_ = line;
        continue;
      }
      const std::size_t hub_name = line.find(',') + 1;
      lines_.emplace(without_tuning(line.substr(0, hub_name - 1)), line);
      lines_.emplace(without_tuning(line.substr(hub_name, line.find(',', hub_name) - hub_name)), line);
    }
  }

  const ModelShape* find(std::string_view name) {
    const std::string key = without_tuning(name);
    const auto found = lines_.find(lines_.contains(key) ? key : without_date(key));
    if (found == lines_.end()) return nullptr;
    const std::string_view line = found->second;
    const std::scoped_lock lock(mutex_);
    if (!shapes_.contains(line))
      shapes_[line] = shape_of_row(read_table(fmt::format("{}\n{}", header_, line)).front());
    return &shapes_[line];
  }

 private:
  std::string_view header_;
  std::map<std::string, std::string_view> lines_;
  std::mutex mutex_;
  std::map<std::string_view, ModelShape> shapes_;
};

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

std::string_view model_name_in(std::string_view path) {
  std::vector<std::string_view> folders = split(path.substr(0, path.rfind("/snapshots/")), '/');
  while (folders.size() > 1 && is_part_of_a_checkpoint(folders.back())) folders.pop_back();
  std::string_view name = folders.empty() ? path : folders.back();
  for (const std::string_view after_the_owner : {"__", "--"}) {
    if (const std::size_t at = name.rfind(after_the_owner); at != std::string_view::npos)
      name.remove_prefix(at + 2);
  }
  return name;
}

std::string without_tuning(std::string_view name) {
  constexpr auto kTunings =
      std::to_array<std::string_view>({"instruct", "base", "chat", "it", "pt", "hf", "thinking", "think",
                                       "rl", "meta", "nvidia", "bf16", "v0.1"});
  return without_words(lower_case(model_name_in(trim(name))), kTunings);
}

const ModelShape* preset_by_name(std::string_view name) {
  static PresetFinder presets;
  return presets.find(name);
}

const ModelShape& find_model_preset(std::string_view name) {
  if (const ModelShape* preset = preset_by_name(name)) return *preset;
  std::vector<std::string> names;
  for (const ModelPreset& preset : model_presets()) names.push_back(preset.shape.name);
  const auto match = closest(without_tuning(name), names);
  throw BadValue(
      "unknown model {}; {}`sim list models` shows the presets, and {{config: PATH}} reads a config.json",
      in_quotes(name), match ? fmt::format("did you mean '{}'? ", *match) : "");
}

}  // namespace sim
