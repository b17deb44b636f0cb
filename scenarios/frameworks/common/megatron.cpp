#include "scenarios/frameworks/common/megatron.h"

#include <algorithm>
#include <charconv>

namespace sim {
namespace {

/// Megatron names the parts that it can recompute like this.
constexpr auto kModules =
    std::to_array<std::pair<LayerPart, std::string_view>>({{LayerPart::attention, "core_attn"},
                                                           {LayerPart::norm, "layernorm"},
                                                           {LayerPart::mlp, "mlp"},
                                                           {LayerPart::moe, "moe"},
                                                           {LayerPart::moe_act, "moe_act"}});
constexpr std::size_t kLongestLayout = 1 << 16;

/// "Et*3|(tt|)*2L": the layers of each stage.
std::vector<int> parse_layout(std::string_view text) {
  std::string flat;
  std::size_t group = 0;
  std::size_t last_unit = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '*') {
      std::size_t times = 0;
      const char* end = std::from_chars(text.data() + i + 1, text.data() + text.size(), times).ptr;
      const std::string unit = flat.substr(last_unit);
      if (end == text.data() + i + 1 || times > kLongestLayout ||
          flat.size() + unit.size() * times > kLongestLayout)
        throw BadValue("expected a count after *");
      for (flat.resize(last_unit); times > 0; --times) flat += unit;
      i = end - text.data() - 1;
    } else if (text[i] == '(') {
      group = flat.size();
    } else if (text[i] == ')') {
      last_unit = std::min(group, flat.size());
    } else if (std::string_view("EtmL|").find(text[i]) != std::string_view::npos) {
      last_unit = flat.size();
      flat += text[i];
    } else if (std::string_view(", \\").find(text[i]) == std::string_view::npos) {
      throw BadValue("expected a layout such as Et*7|t*8|t*7L");
    }
  }
  std::vector<int> layers;
  for (const std::string_view stage : split(flat, '|'))
    layers.push_back(static_cast<int>(std::count(stage.begin(), stage.end(), 't')));
  return layers;
}

/// With the first or the last stage given, or with the embedding or the loss counted as a layer.
std::vector<int> uneven_stages(Settings& settings, const std::string& prefix, int layers, int pp, int vpp) {
  const std::string first_key = prefix + "num_layers_in_first_pipeline_stage";
  const std::string last_key = prefix + "num_layers_in_last_pipeline_stage";
  const int first = settings.count(first_key, -1, 0);
  const int last = settings.count(last_key, -1, 0);
  const int embedding = settings.flag(prefix + "account_for_embedding_in_pipeline_split", false) ? 1 : 0;
  const int loss = settings.flag(prefix + "account_for_loss_in_pipeline_split", false) ? 1 : 0;
  const bool has_ends = first >= 0 || last >= 0;
  if (pp == 1 || (!has_ends && embedding + loss == 0)) return {};
  const std::int64_t stages =
      has_ends ? pp - (first >= 0 ? 1 : 0) - (last >= 0 ? 1 : 0) : std::int64_t{pp} * vpp;
  const int rest = layers + (has_ends ? -std::max(first, 0) - std::max(last, 0) : embedding + loss);
  if (rest < stages || (stages == 0 ? rest != 0 : rest % stages != 0))
    throw settings.error_at(
        has_ends ? (first >= 0 ? first_key : last_key) : prefix + "account_for_loss_in_pipeline_split",
        fmt::format("that leaves {} layers for {} stages, and Megatron needs them to divide", rest, stages));
  std::vector<int> split(has_ends ? pp : stages, stages == 0 ? 0 : static_cast<int>(rest / stages));
  split.front() = first >= 0 ? first : split.front() - (has_ends ? 0 : embedding);
  split.back() = last >= 0 ? last : split.back() - (has_ends ? 0 : loss);
  return split;
}

}  // namespace

Node read_megatron_recompute(Settings& settings, const std::string& prefix,
                             std::string_view usual_granularity, std::vector<std::string>& left_out) {
  const std::string granularity = settings.text(prefix + "recompute_granularity", usual_granularity);
  const std::string method = settings.text(prefix + "recompute_method", "uniform");
  const int layers = settings.count(prefix + "recompute_num_layers", 1, 0);
  std::string modules = settings.text(prefix + "recompute_modules", "core_attn");
  if (granularity.empty()) return {};
  if (granularity == "full" && method == "uniform" && layers > 1)
    left_out.push_back(fmt::format("recomputing {} layers at a time is taken as one at a time", layers));
  if (granularity == "full") return method == "block" ? Node::integer(layers) : Node::text("full");
  if (granularity != "selective")
    throw settings.error_at(prefix + "recompute_granularity", "expected full or selective");
  std::erase_if(modules, [](char c) { return std::string_view("[]'\" ").find(c) != std::string_view::npos; });
  Node parts = Node::list();
  for (const std::string_view module : split(modules, ',')) {
    const auto* known =
        std::find_if(kModules.begin(), kModules.end(), [&](const auto& one) { return one.second == module; });
    if (known == kModules.end()) {
      left_out.push_back(fmt::format("recomputing {} is left out", module));
    } else {
      parts.items.push_back(Node::text(name_of(known->first)));
    }
  }
  return parts.items.empty() ? Node() : parts;
}

std::vector<std::pair<std::string, std::string>> megatron_recompute_settings(const Recompute& recompute) {
  if (recompute.whole_layers > 0) {
    const bool every = recompute.whole_layers == Recompute::kEveryLayer;
    return {{"recompute_granularity", "full"},
            {"recompute_method", every ? "uniform" : "block"},
            {"recompute_num_layers", std::to_string(every ? 1 : recompute.whole_layers)}};
  }
  std::vector<std::string_view> modules;
  for (const auto& [part, name] : kModules) {
    if (recompute.parts.contains(part)) modules.push_back(name);
  }
  if (modules.empty()) return {};
  return {{"recompute_granularity", "selective"},
          {"recompute_modules", fmt::format("[{}]", fmt::join(modules, ","))}};
}

Node read_megatron_stages(Settings& settings, const std::string& prefix, int layers, int pp, int vpp) {
  const std::string layout_key = prefix + "pipeline_model_parallel_layout";
  std::vector<int> split = uneven_stages(settings, prefix, layers, pp, vpp);
  try {
    if (settings.has(layout_key)) split = parse_layout(settings.text(layout_key));
  } catch (const BadValue& error) {
    throw settings.error_at(layout_key, error.what());
  }
  Node list = Node::list();
  for (const int count : split) list.items.push_back(Node::integer(count));
  return split.empty() ? Node() : list;
}

std::vector<std::pair<std::string, std::string>> megatron_stage_settings(const Execution& execution,
                                                                         int layers) {
  const std::vector<int> split = layers_per_virtual_stage(execution, layers);
  const auto are_equal = [](auto first, auto last) {
    return std::adjacent_find(first, last, std::not_equal_to<>()) == last;
  };
  if (are_equal(split.begin(), split.end())) return {};
  if (execution.vpp == 1 && split.front() > 0 && split.back() > 0 &&
      are_equal(split.begin() + 1, split.end() - 1))
    return {{"num_layers_in_first_pipeline_stage", std::to_string(split.front())},
            {"num_layers_in_last_pipeline_stage", std::to_string(split.back())}};
  std::vector<std::string> stages;
  stages.reserve(split.size());
  for (const int count : split) stages.push_back(count == 0 ? "" : fmt::format("t*{}", count));
  return {{"pipeline_model_parallel_layout", fmt::format("'E{}L'", fmt::join(stages, "|"))}};
}

}  // namespace sim
