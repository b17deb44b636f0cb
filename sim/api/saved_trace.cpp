#include "sim/api/saved_trace.h"

#include "analysis/trace/trace_file.h"

namespace sim::api {
namespace {

Node parse_embedded(std::string_view name, const std::string& text,
                    std::initializer_list<std::string_view> keys) {
  try {
    Node document = parse_yaml(decode_source(std::string(name), text));
    for (const std::string_view key : keys) {
      if (document.find(key) == nullptr) throw BadValue("is damaged: {} has no {}", name, key);
    }
    return document;
  } catch (const InvalidInput& error) {
    throw BadValue("is damaged: {}: {}", name, error.errors().front().message);
  }
}

double saved_number(const Node& value) {
  return is_number(value.scalar) ? std::strtod(value.scalar.c_str(), nullptr) : 0;
}

std::optional<double> saved_figure(const Node& map, std::string_view key) {
  const Node* value = map.find(key);
  if (value == nullptr || value->is_null()) return std::nullopt;
  return saved_number(*value);
}

/// The first release saved no range.
std::optional<Confidence> saved_confidence(const Node& result) {
  const Node* range = result.find("step_range_s");
  const std::optional<double> least = saved_figure(result, "least_trusted_difference");
  if (range == nullptr || range->items.size() != 2 || !least) return std::nullopt;
  return Confidence{.low = Seconds(saved_number(range->items.front())),
                    .high = Seconds(saved_number(range->items.back())),
                    .least_trusted_difference = *least};
}

RunFigures saved_figures(const std::string& json) {
  const Node result = parse_embedded(
      "/result", json, {"fits", "step_s", "makespan_s", "peak_bytes", "rpcs", "groups", "problems"});
  RunFigures figures{.fits = result.find("fits")->scalar == "true",
                     .step = saved_figure(result, "step_s"),
                     .gpu_hours = saved_figure(result, "gpu_hours_per_step"),
                     .tokens_per_gpu_second = saved_figure(result, "tokens_per_s_per_gpu"),
                     .peak = saved_figure(result, "peak_bytes"),
                     .headroom = saved_figure(result, "headroom_bytes"),
                     .confidence = saved_confidence(result)};
  for (const Entry& rpc : result.find("rpcs")->entries)
    figures.rpcs.push_back({rpc.key, saved_figure(rpc.value, "time_s"), saved_figure(rpc.value, "sync_s")});
  return figures;
}

}  // namespace

RunFigures figures_of(const Scenario& scenario, const Result& result) {
  RunFigures figures{.fits = result.fits(),
                     .step = result.step.count(),
                     .gpu_hours = result.gpu_hours,
                     .peak = result.peak().real(),
                     .headroom = result.tightest().headroom().real(),
                     .confidence = result.confidence};
  if (result.tokens_per_gpu_second > 0) figures.tokens_per_gpu_second = result.tokens_per_gpu_second;
  for (std::size_t rpc = 0; rpc < result.rpcs.size(); ++rpc) {
    figures.rpcs.push_back({scenario.rpcs[rpc].name, Seconds(result.rpcs[rpc].time).count(),
                            Seconds(result.rpcs[rpc].sync).count()});
  }
  return figures;
}

SavedTrace open_trace(const Input& input, std::string_view bytes) {
  return reading(input, [&] {
    SavedTrace saved{read_trace(bytes)};
    saved.scenario = parse_embedded("/scenario", saved.trace.scenario, {"cluster"});
    saved.figures = saved_figures(saved.trace.result);
    return saved;
  });
}

}  // namespace sim::api
