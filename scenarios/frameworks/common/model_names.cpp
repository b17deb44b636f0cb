#include "scenarios/frameworks/common/model_names.h"

#include <span>

#include "models/architecture/presets.h"
#include "sim/base/text.h"

namespace sim {
namespace {

using NameWords = std::vector<std::string>;

/// The makers' names for models that have the shape of a preset. One that ends in a hyphen is of a family.
constexpr auto kModelsAlike = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"qwen2-", "qwen2.5-"},
    {"qwen2.5-math-", "qwen2.5-"},
    {"qwen2.5-coder-", "qwen2.5-"},
    {"llama-3-", "llama-3.1-"},
    // The configs of these three are in github.com/ai-dynamo/aiconfigurator at 095f58a51c4c.
    {"deepseek-v3.1", "deepseek-v3"},
    {"kimi-k2.6", "kimi-k2.5"},
    {"minimax-m2.7", "minimax-m2.5"},
    // slime, at 624b824a898a, launches each of these with the other's model file.
    {"glm-4.7", "glm-4.5"},
    {"glm-4.7-355b-a32b", "glm-4.5"},
    {"glm-4.5-355b-a32b", "glm-4.5"},
    {"glm-z1-9b-0414", "glm-4-9b-0414"},
    {"intellect-3", "glm-4.5-air"},  // See arXiv:2512.16144.
});

constexpr auto kFormatWords = std::to_array<std::pair<std::string_view, Quantization>>({
    {"bf16", Quantization::none},
    {"fp16", Quantization::none},
    {"fp8", Quantization::fp8},
    {"mxfp4", Quantization::mxfp4},
    {"nvfp4", Quantization::nvfp4},
    {"int4", Quantization::int4},
    {"w4a16", Quantization::int4},
    {"awq", Quantization::int4},
    {"gptq", Quantization::int4},
});

/// These are published in another format than the model that they were tuned from. See slime's
/// scripts/low_precision/ at 624b824a898a.
constexpr auto kTunedIntoAFormat =
    std::to_array<std::pair<std::string_view, Quantization>>({{"kimi-k2-thinking", Quantization::int4}});

/// These tell of another tower, another member of the family, a cut or grown model, or weights in a format
/// that is not modelled.
constexpr auto kWordsOfOtherShapes = std::to_array<std::string_view>(
    {"vl",    "vlm",     "v",        "vision",     "llava",  "omni",      "audio",   "speech", "tts",
     "asr",   "moe",     "next",     "mini",       "nano",   "tiny",      "small",   "medium", "large",
     "lite",  "air",     "flash",    "layer",      "layers", "expert",    "experts", "pruned", "prune",
     "reap",  "sheared", "minitron", "width",      "depth",  "upscaled",  "toy",     "dummy",  "random",
     "eagle", "dflash",  "draft",    "speculator", "medusa", "embedding", "gguf",    "bnb",    "mlx",
     "bit",   "int",     "fp",       "mxfp"});

/// These tell only how a checkpoint was tuned or stored.
constexpr auto kWordsOfTheSameShape = std::to_array<std::string_view>(
    {"torch", "dist", "mcore", "megatron", "converted", "merged", "ckpt", "checkpoint", "sft", "dpo", "ppo",
     "grpo", "dapo", "rtn", "dynamic", "block"});

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

NameWords words_of_name(std::string_view name) {
  std::string hyphenated = lower_case(name);
  std::ranges::replace_if(
      hyphenated, [](char c) { return c == '_' || c == ' '; }, '-');
  NameWords words;
  for (const std::string_view word : split(hyphenated, '-')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

NameWords words_without_tuning(std::string_view name) {
  return words_of_name(without_tuning(fmt::format("{}", fmt::join(words_of_name(name), "-"))));
}

/// Gives the runs of letters and of digits, so that Qwen2.5-7B, qwen-2.5-7b and qwen2_5_7b read alike.
NameWords runs_in(std::span<const std::string> words) {
  NameWords runs;
  for (const std::string& word : words) {
    char last = '.';
    for (const char c : word) {
      const bool continues = last != '.' && all_digits({&c, 1}) == all_digits({&last, 1});
      if (c != '.') (continues ? runs.back() : runs.emplace_back()) += c;
      last = c;
    }
  }
  return runs;
}

/// Says whether the word counts parameters, experts or layers, as 7b, a3b, 8x7b, 16e and 4l do.
bool is_a_size(const std::string& word) {
  constexpr auto kUnits = std::to_array<std::string_view>({"b", "m", "t", "e", "l", "x"});
  const NameWords runs = runs_in({&word, 1});
  return runs.size() > 1 && all_digits(runs[runs.size() - 2]) && is_among(kUnits, runs.back());
}

bool is_a_version(std::string_view word) { return word.starts_with('v') && is_number(word.substr(1)); }

std::optional<Quantization> format_of_word(std::string_view word) {
  const auto* found =
      std::ranges::find(kFormatWords, word, &std::pair<std::string_view, Quantization>::first);
  return found == kFormatWords.end() ? std::nullopt : std::optional(found->second);
}

struct KnownName {
  NameWords words;
  const ModelPreset* preset = nullptr;
};

std::vector<KnownName> known_names() {
  std::vector<KnownName> names;
  for (const ModelPreset& preset : model_presets()) {
    const std::string& own = preset.shape.name;
    NameWords words = words_without_tuning(own);
    names.push_back({words, &preset});
    names.push_back({words_without_tuning(model_name_in(preset.hub_name)), &preset});
    // People leave out the active parameters, as in Qwen3-30B.
    if (words.back().starts_with('a') && is_a_size(words.back()))
      names.push_back({{words.begin(), words.end() - 1}, &preset});
    for (const auto& [other, shaped_as] : kModelsAlike) {
      const std::string rest = own.starts_with(shaped_as) ? own.substr(shaped_as.size()) : "";
      if (own == shaped_as ||
          (shaped_as.ends_with('-') && is_a_size(rest) && words_of_name(rest).size() == 1))
        names.push_back({words_of_name(std::string(other) + rest), &preset});
    }
  }
  return names;
}

/// A name with a size is of one shape, unless a word says otherwise. One without, such as Phi-4, shares it
/// with the rest of its family, so there any word that is not known may name another member.
bool keeps_the_shape(const KnownName& known, const std::string& word) {
  if (format_of_word(word) || is_among(kWordsOfTheSameShape, word)) return true;
  if (std::ranges::none_of(known.words, is_a_size)) return word.size() == 4 && all_digits(word);  // A date.
  if (is_a_version(word)) return std::ranges::none_of(words_of_name(known.preset->hub_name), is_a_version);
  return !is_a_size(word) && word != "w8a8" && std::ranges::none_of(runs_in({&word, 1}), [](const auto& run) {
    return is_among(kWordsOfOtherShapes, run);
  });
}

bool names_a_tuning_of(const KnownName& known, std::span<const std::string> words) {
  const NameWords wanted = runs_in(known.words);
  const auto is_harmless = [&](const std::string& word) { return keeps_the_shape(known, word); };
  for (std::size_t first = 0; first < words.size(); ++first) {
    for (std::size_t count = 1; count <= std::min(words.size() - first, wanted.size()); ++count) {
      if (runs_in(words.subspan(first, count)) == wanted)
        return std::ranges::all_of(words.first(first), is_harmless) &&
               std::ranges::all_of(words.subspan(first + count), is_harmless);
    }
  }
  return false;
}

}  // namespace

const ModelShape* preset_shaped_like(std::string_view name) {
  constexpr std::size_t kLongestName = 255;  // No folder has a longer one.
  if (name.size() > kLongestName) return nullptr;
  const NameWords words = words_without_tuning(name);
  const std::vector<KnownName> names = known_names();
  const KnownName* longest = nullptr;
  for (const KnownName& known : names) {
    if ((longest == nullptr || known.words.size() > longest->words.size()) && names_a_tuning_of(known, words))
      longest = &known;
  }
  return longest == nullptr ? nullptr : &longest->preset->shape;
}

/// A conversion adds its word at the end, so the last one holds.
std::optional<Quantization> format_named_in(std::string_view path) {
  const NameWords words = words_of_name(model_name_in(path));
  std::optional<Quantization> format;
  for (const auto& [name, published] : kTunedIntoAFormat) {
    if (!std::ranges::search(words, words_of_name(name)).empty()) format = published;
  }
  for (const std::string& word : words) {
    if (const auto named = format_of_word(word)) format = named;
  }
  return format;
}

bool is_as_published(std::string_view path, const ModelShape& shape) {
  return std::ranges::any_of(model_presets(), [&](const ModelPreset& preset) {
    return preset.hub_name == path && preset.shape.max_positions == shape.max_positions;
  });
}

}  // namespace sim
