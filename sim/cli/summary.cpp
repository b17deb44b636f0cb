#include "sim/cli/summary.h"

#include "scenarios/caveats.h"
#include "scenarios/software/behaviour.h"
#include "sim/base/quantity_text.h"
#include "sim/base/text.h"
#include "sim/cli/text_table.h"
#include "sim/cli/timeline.h"
#include "sim/plan/money.h"

namespace sim::cli {
namespace {

// What keeps the summary on one screen.
constexpr std::size_t kMostRpcRows = 10;
constexpr std::size_t kMostGroups = 3;
constexpr std::size_t kMostOwners = 4;
constexpr std::size_t kMostParts = 3;
constexpr std::size_t kMostKinds = 4;
constexpr std::size_t kNameWidth = 24;
constexpr double kLeastShareShown = 0.03;

/// "a 3, b 2": the largest few of `amounts`, each written by `text`.
template <class Text>
std::string largest_of(std::vector<std::pair<std::string_view, double>> amounts, std::size_t most,
                       Text text) {
  std::stable_sort(amounts.begin(), amounts.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> words;
  for (const auto& [name, amount] : amounts) {
    if (words.size() < most && amount > 0 && amount >= kLeastShareShown * amounts.front().second)
      words.push_back(fmt::format("{} {}", name, text(amount)));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

std::string time_parts_text(const RpcResult& rpc) {
  if (!rpc.mfu) return "as given";
  std::vector<std::pair<std::string_view, double>> shares;
  for (std::size_t i = 0; i < kTimeParts; ++i)
    shares.emplace_back(name_of(static_cast<TimePart>(i)), rpc.parts[static_cast<TimePart>(i)] / rpc.time);
  return largest_of(shares, kMostParts, percent);
}

std::string kinds_text(const Holdings& holdings, int owner) {
  std::vector<std::pair<std::string_view, double>> kinds;
  kinds.reserve(kMemoryKinds);
  for (const MemoryKind kind : kAllMemoryKinds) kinds.emplace_back(name_of(kind), 0);
  for (const Holding& holding : holdings) {
    if (holding.rpc == owner) kinds[static_cast<std::size_t>(holding.kind)].second += holding.bytes.real();
  }
  return largest_of(kinds, kMostKinds, [](double bytes) { return rounded_text(Bytes::nearest(bytes)); });
}

std::string devices_text(const Mesh& mesh) { return shortened(mesh.to_string(), kNameWidth); }

void print_heading(const Scenario& scenario, bool estimated, const Console& console) {
  std::vector<std::string> pools;
  pools.reserve(scenario.cluster.pools.size());
  for (const Pool& pool : scenario.cluster.pools)
    pools.push_back(fmt::format("{} x {}", pool.devices(), pool.device.name()));
  std::string cluster = shortened(fmt::format("{}", fmt::join(pools, " + ")), 2 * kNameWidth);
  if (const std::string software = software_text(scenario); estimated && !software.empty())
    cluster += "; " + software;
  console.line("{}",
               scenario.name.empty()
                   ? cluster
                   : fmt::format("{} ({})", printable(shortened(scenario.name, 3 * kNameWidth)), cluster));
}

void print_speed(const Result& result, const Console& console) {
  const double rate = result.tokens_per_gpu_second;
  const std::string tokens =
      rate < 10 ? fmt::format("{:.2g}", rate) : with_separators(std::llround(std::min(1e15, rate)));
  const std::string throughput = rate > 0 ? tokens + " tokens/s per GPU, " : "";
  const std::string deviation = result.step_deviation > Seconds()
                                    ? fmt::format("; steps vary by {}", rounded_text(result.step_deviation))
                                    : "";
  console.line("{}: {}{:.3g} GPU-hours{}",
               console.styled(Tone::strong, "A step takes " + rounded_text(result.step)), throughput,
               result.gpu_hours, deviation);
}

void print_stream(const StreamRun& run, Seconds step, const Console& console) {
  const std::string draining =
      run.draining > Seconds() ? fmt::format(" and for a drain {}", percent(run.draining / step)) : "";
  console.line("{}: the trainer waits for groups {} of the time{}, and replicas are idle {}",
               console.styled(Tone::strong, run.generation_sets_the_pace ? "Generation sets the pace"
                                                                         : "Training sets the pace"),
               percent(run.trainer_wait / step), draining, percent(run.idle_share));
  console.line(
      "Trained groups are {:.2f} versions old, at most {}; {} of the tokens are recomputed and {} wasted",
      run.mean_age, run.max_age, percent(run.recomputed_share), percent(run.wasted_share));
}

void print_rpcs(const Evaluator& evaluator, const Result& result, const Console& console) {
  std::vector<int> shown(result.rpcs.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::stable_sort(shown.begin(), shown.end(),
                   [&](int a, int b) { return result.rpcs[a].time > result.rpcs[b].time; });
  shown.resize(std::min(shown.size(), kMostRpcRows));
  std::sort(shown.begin(), shown.end());

  TextTable table({"RPC", "devices", "layout", ">time", ">sync", ">MFU", "where the time goes"});
  std::vector<std::string> notes;
  for (const int index : shown) {
    const RpcResult& rpc = result.rpcs[index];
    const PlanEntry& planned = evaluator.plan()[index];
    const std::string name = shortened(evaluator.scenario().rpcs[index].name, kNameWidth);
    const bool on_host = planned.costed == nullptr;
    table.add({name, on_host ? "host" : devices_text(planned.execution().mesh),
               on_host ? "" : layout_text(planned.costed->execution), rounded_text(rpc.time),
               evaluator.copies().names_follower(index) ? rounded_text(rpc.sync) : "",
               rpc.mfu ? percent(*rpc.mfu) : "", time_parts_text(rpc)});
    if (const auto& facts = rpc.generation) {
      if (rpc.mfu)
        notes.push_back(
            fmt::format("{}: {} saturated, {} tail; a replica caches {:.0f} sequences; {} preemptions",
                        printable(name), rounded_text(facts->saturated), rounded_text(facts->tail),
                        facts->cache_sequences, with_separators(facts->preemptions)));
      if (facts->at_tools > Seconds())
        notes.push_back(fmt::format("{}: an episode spends {} at its tools", printable(name),
                                    rounded_text(facts->at_tools)));
      if (facts->reused_share + facts->evicted_share > 0)
        notes.push_back(fmt::format("{}: later turns find {} of their context cached, and {} was evicted",
                                    printable(name), percent(facts->reused_share),
                                    percent(facts->evicted_share)));
    }
  }
  table.print(console);
  if (shown.size() < result.rpcs.size())
    notes.push_back(fmt::format("These are the longest; --json lists all {} RPCs", result.rpcs.size()));
  for (const std::string& note : notes) console.line("{}", console.styled(Tone::faint, note));
}

void print_group(const Evaluator& evaluator, const OverlapGroup& group, const Mesh& devices,
                 const Console& console) {
  const Scenario& scenario = evaluator.scenario();
  if (group.peak_task < 0) {
    console.line("Devices {} are idle", devices_text(devices));
    return;
  }
  console.line(
      "{}",
      console.styled(
          group.peak > group.capacity ? Tone::bad : Tone::plain,
          fmt::format("Devices {} peak at {} during {}", devices_text(devices), rounded_text(group.peak),
                      printable(task_name(scenario, evaluator.step().tasks[group.peak_task])))));
  const Holdings holdings = group.at_peak();
  const auto owners = by_owner(holdings);
  TextTable table({"", ">", ""});
  Bytes rest = group.peak;
  for (const auto& [rpc, bytes] : std::span(owners).first(std::min(owners.size(), kMostOwners))) {
    table.add(
        {shortened(scenario.rpcs[rpc].name, kNameWidth), rounded_text(bytes), kinds_text(holdings, rpc)});
    rest -= bytes;
  }
  if (owners.size() > kMostOwners)
    table.add({fmt::format("{} more", owners.size() - kMostOwners), rounded_text(rest)});
  table.print(console, "  ");
}

void print_peaks(const Evaluator& evaluator, const Result& result, const Console& console) {
  // Groups that differ only away from their peak are shown as one. The tightest come first.
  std::map<std::tuple<Bytes, int, Holdings>, std::pair<const OverlapGroup*, std::vector<DeviceRun>>> peaks;
  for (const OverlapGroup& group : result.groups) {
    auto& [first, runs] = peaks[{group.headroom(), group.peak_task, group.at_peak()}];
    first = &group;
    runs.insert(runs.end(), group.devices.runs().begin(), group.devices.runs().end());
  }
  std::size_t shown = 0;
  for (const auto& [peak, alike] : peaks) {
    if (shown++ < kMostGroups) print_group(evaluator, *alike.first, Mesh(alike.second), console);
  }
  if (peaks.size() > kMostGroups)
    console.line("The other devices have no less room; --json lists all {} overlap groups",
                 result.groups.size());
  if (result.host_peak > Bytes())
    console.line("The job takes {} of the fullest node's RAM", rounded_text(result.host_peak));
}

}  // namespace

std::string chance_text(double chance) {
  constexpr double kLeastChanceShown = 0.001;
  if (chance < kLeastChanceShown) return {};
  return chance > 0.99 ? "over 99%" : fmt::format("{:.2g}%", 100 * chance);
}

void print_overflows(const Scenario& scenario, const Result& result, const Console& console) {
  for (const Overflow& overflow : result.overflows) {
    const std::string chance = chance_text(overflow.chance);
    if (chance.empty()) continue;
    std::vector<std::string> cures;
    if (overflow.safe_micro_tokens)
      cures.push_back(fmt::format("micro_tokens: {}", *overflow.safe_micro_tokens));
    if (overflow.safe_micro_batch)
      cures.push_back(fmt::format("micro_batch: {}", *overflow.safe_micro_batch));
    if (cures.empty()) cures.emplace_back("no size of micro-batch");
    console.line("{}: {} in {} steps, if long sequences meet in {}; {} makes it 0",
                 console.styled(Tone::warning, "Chance of running out of memory"), chance,
                 with_separators(Overflow::kSteps),
                 printable(shortened(scenario.rpcs[overflow.rpc].name, kNameWidth)),
                 fmt::join(cures, " or "));
  }
}

void print_range(const Confidence& confidence, const Console& console) {
  if (confidence.is_exact()) return;
  console.line("Four times in five it is {} to {}{}{}", rounded_text(confidence.low),
               rounded_text(confidence.high), confidence.note.empty() ? "" : ", ", confidence.note);
}

void print_spending(const Scenario& scenario, const Result& result, const Console& console) {
  const Spending spending = spending_of(scenario, result.step);
  if (spending.cost_per_step)
    console.line("A step costs {}, at {} an hour", money_text(*spending.cost_per_step),
                 money_text(hourly_price(scenario.cluster).value()));
  if (!spending.total_seconds) return;
  console.line("{} steps take {}{}, without start-up, validation or checkpoints",
               with_separators(scenario.total_steps.value()), hours_text(*spending.total_seconds),
               spending.total_cost ? " and cost " + money_text(*spending.total_cost) : "");
}

void print_caveats(std::span<const std::string> caveats, const Console& console) {
  for (const std::string& line : caveat_lines(caveats))
    console.line("{} {}", console.styled(Tone::warning, "Caveat:"), line);
}

void print_verdict(const Evaluator& evaluator, const Result& result, const Console& console) {
  const OverlapGroup& group = result.tightest();
  const std::string during =
      group.peak_task < 0
          ? ""
          : " during " + printable(task_name(evaluator.scenario(), evaluator.step().tasks[group.peak_task]));
  const std::string peak =
      fmt::format("{} of {}{}", rounded_text(group.peak), rounded_text(group.capacity), during);
  const bool overfull = group.peak > group.capacity;
  const std::string margin = overfull ? rounded_text(group.peak - group.capacity) + " over"
                                      : rounded_text(group.headroom()) + " to spare";
  if (result.too_close_to_call()) {
    console.line(
        "{}: {}, {}",
        console.styled(overfull ? Tone::bad : Tone::warning,
                       overfull ? "Does not fit, but too close to call" : "Fits, but too close to call"),
        margin, peak);
  } else if (result.fits() || overfull) {
    console.line("{}: {}, {}",
                 console.styled(overfull ? Tone::bad : Tone::good, overfull ? "Does not fit" : "Fits"),
                 margin, peak);
  }
  for (const Problem& problem : result.problems) {
    if (problem.kind != ProblemKind::device_memory)
      console.line("{}: {}", console.styled(Tone::bad, "Does not fit"), printable(problem.message));
  }
  for (const std::string& note : result.notes) console.line("{}", note);
  print_overflows(evaluator.scenario(), result, console);
}

void print_summary(Evaluator& evaluator, const Result& result, const Console& console) {
  print_verdict(evaluator, result, console);
  print_speed(result, console);
  print_range(result.confidence, console);
  print_spending(evaluator.scenario(), result, console);
  if (result.stream) print_stream(*result.stream, result.step, console);
  print_heading(evaluator.scenario(), result.estimated, console);
  print_caveats(evaluator.scenario().caveats, console);
  console.line("");
  print_rpcs(evaluator, result, console);
  console.line("");
  print_timeline(evaluator, result, console);
  console.line("");
  print_peaks(evaluator, result, console);
}

}  // namespace sim::cli
