#include "sim/validate/kernel_tables.h"

#include "models/kernels/power_limit.h"
#include "sim/base/csv.h"
#include "sim/base/quantity_text.h"
#include "sim/validate/kernel_benchmarks.h"

namespace sim {
namespace {

constexpr int kLargestSize = 1 << 24;
constexpr int kMostRanks = 1 << 10;

/// Reads the cells of one row, and names the row after those that it has read.
class KernelRow {
 public:
  explicit KernelRow(const TableRow& cells) : cells_(cells) {}

  const std::string& cell(std::string_view column) const {
    const auto found = cells_.find(column);
    if (found == cells_.end()) throw BadValue("there is no column {}", column);
    return found->second;
  }
  double positive(std::string_view column) const {
    const double value = parse_number(cell(column));
    if (value <= 0) throw BadValue("{} must be above 0, not {}", column, in_quotes(cell(column)));
    return value;
  }
  const std::string& word(std::string_view column) {
    id_ += (id_.empty() ? "" : " ") + cell(column);
    return cell(column);
  }
  const std::string& choice(std::string_view column, const std::vector<std::string>& choices) {
    if (std::count(choices.begin(), choices.end(), cell(column)) == 0)
      throw BadValue("unknown {} {}; {}", column, in_quotes(cell(column)), suggest(cell(column), choices));
    return word(column);
  }
  std::int64_t count(std::string_view column, std::int64_t most) {
    const std::int64_t value = parse_count(cell(column));
    if (value < 1 || value > most) throw BadValue("{} must be from 1 to {}, not {}", column, most, value);
    id_ += fmt::format(" {}={}", column, value);
    return value;
  }
  int size(std::string_view column, int most = kLargestSize) { return static_cast<int>(count(column, most)); }
  bool is_fp8() { return choice("dtype", {"bf16", "fp16", "fp8", "fp8_block"}).starts_with("fp8"); }
  /// Tells whether the timer also covers `more`.
  bool covers(const std::string& more) { return choice("timed", {"kernel", more}) == more; }
  const std::string& id() const { return id_; }

 private:
  const TableRow& cells_;
  std::string id_;
};

Seconds matmul_row(KernelRow& row, const Bench& bench) {
  return bench.time(MatmulBenchmark{.fp8 = row.is_fp8(),
                                    .m = row.size("m"),
                                    .n = row.size("n"),
                                    .k = row.size("k"),
                                    .casts_input = row.covers("with_cast")});
}

Seconds attention_row(KernelRow& row, const Bench& bench) {
  return bench.time(AttentionBenchmark{.decodes = row.choice("phase", {"prefill", "decode"}) == "decode",
                                       .batch = row.size("batch"),
                                       .length = row.size("seq"),
                                       .heads = row.size("heads", kMostRanks),
                                       .kv_heads = row.size("kv_heads", kMostRanks),
                                       .head_dim = row.size("head_dim", kMostRanks),
                                       .writes_cache = row.covers("with_cache_write")});
}

Seconds moe_row(KernelRow& row, const Bench& bench) {
  const MoeBenchmark moe{.fp8 = row.is_fp8(),
                         .skewed = row.choice("routing", {"balanced", "power_law_1.01"}) != "balanced",
                         .tokens = row.size("tokens"),
                         .hidden = row.size("hidden"),
                         .expert_ffn = row.size("expert_ffn"),
                         .experts = row.size("experts"),
                         .top_k = row.size("top_k"),
                         .tp = row.size("tp", kMostRanks),
                         .ep = row.size("ep", kMostRanks),
                         .routes = row.covers("with_routing")};
  if (std::max(moe.top_k, moe.ep) > moe.experts) throw BadValue("top_k and ep must not exceed experts");
  return bench.time(moe);
}

Seconds collective_row(KernelRow& row, const Bench& bench) {
  const std::string& library =
      row.choice("library", {"nccl", "vllm_graph", "vllm_eager", "deepep_low_latency"});
  const std::string& op =
      row.choice("op", {"all_gather", "reduce_scatter", "all_reduce", "all_to_all", "dispatch", "combine"});
  Collective kind = Collective::all_to_all;
  if (op == "all_reduce") kind = Collective::all_reduce;
  if (op == "all_gather" || op == "reduce_scatter") kind = Collective::all_gather;
  const GroupSpan group{row.size("ranks", kMostRanks), row.size("nodes", kMostRanks)};
  if (group.ranks < 2 || group.ranks % group.domains != 0)
    throw BadValue("ranks must be at least 2, and a multiple of nodes");
  return bench.time(
      CollectiveBenchmark{.kind = kind,
                          .group = group,
                          .bytes = static_cast<double>(row.count("bytes", std::int64_t{1} << 40)),
                          .in_engine = library.starts_with("vllm"),
                          .eager = library == "vllm_eager"});
}

struct KernelTable {
  std::string_view column;  ///< No other kind of table has it.
  Suite suite;
  Seconds (*predict)(KernelRow&, const Bench&);
};

const KernelTable& kind_of_table(const TableRow& row) {
  static constexpr std::array<KernelTable, 4> kKinds{{{"m", Suite::matmul, matmul_row},
                                                      {"phase", Suite::attention, attention_row},
                                                      {"experts", Suite::moe, moe_row},
                                                      {"op", Suite::collective, collective_row}}};
  for (const KernelTable& kind : kKinds) {
    if (row.contains(kind.column)) return kind;
  }
  throw BadValue("a table of kernels needs one of the columns m, phase, experts and op");
}

/// The tables' kernels are the reference, so what relates a backend or a host to them is 1.
Bench bench_for(const DevicePreset& preset, bool is_burst, const ConstantValues& values) {
  Constants constants = resolve_constants(preset.device, Backend::vllm, "none", values);
  constants.attention_speed = constants.expert_speed = constants.elementwise_passes = 1;
  constants.host_slowdown = constants.launch_slowdown = 1;
  return {preset, is_burst ? in_a_burst(constants, preset.device) : constants};
}

}  // namespace

std::vector<Comparison> compare_kernel_table(std::string_view csv, std::string_view name,
                                             const ConstantValues& constants) {
  std::vector<Comparison> comparisons;
  std::map<std::string, Bench> benches;
  const std::vector<TableRow> rows = read_table(csv);
  if (rows.empty()) throw BadValue("{} has no rows", name);
  for (const TableRow& cells : rows) {
    try {
      const KernelTable& kind = kind_of_table(cells);
      KernelRow row(cells);
      const DevicePreset& preset = find_device_preset(row.word("device"));
      const bool is_burst = row.choice("load", {"burst", "sustained"}) == "burst";
      auto bench = benches.find(row.id());
      if (bench == benches.end())
        bench = benches.emplace(row.id(), bench_for(preset, is_burst, constants)).first;
      const Seconds predicted = kind.predict(row, bench->second);
      comparisons.push_back(
          {kind.suite, row.id(), row.cell("source"), row.positive("time_us"), 1e6 * predicted.count()});
    } catch (const BadValue& error) {
      throw BadValue("{}, row {}: {}", name, comparisons.size() + 1, error.what());
    }
  }
  return comparisons;
}

}  // namespace sim
