// What a benchmark of one kernel runs, and its time by the formulas that every estimate uses.
#pragma once

#include "models/architecture/block.h"
#include "models/constants.h"
#include "topology/cluster.h"

namespace sim {

struct MatmulBenchmark {
  bool fp8 = false;
  int m = 1;
  int n = 1;
  int k = 1;
  bool casts_input = false;
};

struct AttentionBenchmark {
  bool decodes = false;
  int batch = 1;
  int length = 1;
  int heads = 1;
  int kv_heads = 1;
  int head_dim = 1;
  bool writes_cache = false;
};

struct MoeBenchmark {
  bool fp8 = false;
  bool skewed = false;  ///< Experts' shares of the tokens follow a power law, and the busiest rank is timed.
  int tokens = 1;
  int hidden = 1;
  int expert_ffn = 1;
  int experts = 1;
  int top_k = 1;
  int tp = 1;
  int ep = 1;
  bool routes = false;  ///< It runs all from the router's scores on, and not just the two matmuls.
};

struct CollectiveBenchmark {
  Collective kind = Collective::all_reduce;
  GroupSpan group;
  double bytes = 0;
  bool in_engine = false;
  bool eager = false;  ///< Calls follow each other no faster than the host launches them.
};

/// Devices of one preset, on its usual network.
struct Bench {
  const DevicePreset& preset;
  Constants constants;

  Seconds time(const MatmulBenchmark& matmul) const;
  Seconds time(const AttentionBenchmark& attention) const;
  Seconds time(const MoeBenchmark& moe) const;
  Seconds time(const CollectiveBenchmark& collective) const;
};

}  // namespace sim
