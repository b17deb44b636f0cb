#include "sim/api/saved_trace.h"

#include <fstream>

#include "analysis/trace/trace_file.h"
#include "sim/base/output_file.h"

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

RolloutFigures saved_rollout(const Node& result, const Node& rpc) {
  const auto figure = [](const Node& map, std::string_view key) {
    return saved_figure(map, key).value_or(0);
  };
  RolloutFigures figures;
  if (const Node* generation = rpc.find("generation")) {
    figures.at_tools = Seconds(figure(*generation, "tools_s"));
    figures.reused_share = figure(*generation, "reused_share");
    figures.evicted_share = figure(*generation, "evicted_share");
  }
  if (const Node* stream = rpc.find("stream")) {
    const double step = figure(result, "step_s");
    const auto share_of_step = [&](std::string_view key) {
      return step > 0 ? figure(*stream, key) / step : 0;
    };
    figures.stream = {.mean_age = figure(*stream, "mean_age"),
                      .max_age = static_cast<int>(std::clamp(figure(*stream, "max_age"), 0.0, 1e9)),
                      .recomputed_share = figure(*stream, "recomputed_share"),
                      .wasted_share = figure(*stream, "wasted_share"),
                      .trainer_wait_share = share_of_step("trainer_wait_s"),
                      .drain_share = share_of_step("drain_s"),
                      .idle_share = figure(*stream, "idle_share")};
    if (const Node* side = result.find("bottleneck"))
      figures.stream->generation_sets_the_pace = side->scalar == "generation";
  }
  return figures;
}

RunFigures saved_figures(const Node& result) {
  RunFigures figures{.fits = result.find("fits")->scalar == "true",
                     .step = saved_figure(result, "step_s"),
                     .gpu_hours = saved_figure(result, "gpu_hours_per_step"),
                     .tokens_per_gpu_second = saved_figure(result, "tokens_per_s_per_gpu"),
                     .peak = saved_figure(result, "peak_bytes"),
                     .headroom = saved_figure(result, "headroom_bytes"),
                     .confidence = saved_confidence(result)};
  for (const auto& [name, figure] : kSpendingFields) figures.spending.*figure = saved_figure(result, name);
  if (const Node* caveats = result.find("caveats")) {
    for (const Node& caveat : caveats->items) figures.caveats.push_back(caveat.scalar);
  }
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
                     .confidence = result.confidence,
                     .spending = spending_of(scenario, result.step),
                     .caveats = scenario.caveats};
  if (result.tokens_per_gpu_second > 0) figures.tokens_per_gpu_second = result.tokens_per_gpu_second;
  for (std::size_t rpc = 0; rpc < result.rpcs.size(); ++rpc) {
    figures.rpcs.push_back({scenario.rpcs[rpc].name, Seconds(result.rpcs[rpc].time).count(),
                            Seconds(result.rpcs[rpc].sync).count()});
  }
  return figures;
}

bool holds_other_hdf5_data(const std::filesystem::path& path) {
  if (!would_replace_a_file(path)) return false;
  // The format's name is the first text that is written, so it lies within the first few kilobytes.
  std::string start(1 << 13, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return is_hdf5(start) && start.find(kTraceFormat) == std::string::npos;
}

SavedTrace open_trace(const Input& input, std::string_view bytes) {
  return reading(input, [&] {
    SavedTrace saved{read_trace(bytes)};
    saved.scenario = parse_embedded("/scenario", saved.trace.scenario, {"cluster"});
    const Node result =
        parse_embedded("/result", saved.trace.result,
                       {"fits", "step_s", "makespan_s", "peak_bytes", "rpcs", "groups", "problems"});
    saved.figures = saved_figures(result);
    for (const Entry& rpc : result.find("rpcs")->entries)
      saved.rollouts[rpc.key] = saved_rollout(result, rpc.value);
    return saved;
  });
}

}  // namespace sim::api
