#include "scenarios/frameworks/common/attention_split.h"

namespace sim {
namespace {

std::int64_t tp_ranks_of(const Node& entry) {
  const Node* tp = entry.find("tp");
  return tp != nullptr ? parse_count(tp->scalar) : 1;
}

}  // namespace

void split_attention(Node& entry, int schedulers) {
  if (schedulers == 1) return;
  entry.set("attention_dp", Node::boolean(true));
  set_unless(entry, "attention_tp", tp_ranks_of(entry) / schedulers, 1);
}

/// See _handle_data_parallelism in SGLang's server_args.py.
int sglang_schedulers(Settings& settings, Draft& draft, const std::string& key, int usual,
                      const Node& entry) {
  const int schedulers = settings.count(key, usual);
  const std::int64_t tp = tp_ranks_of(entry);
  if (tp % schedulers != 0)
    throw settings.error_at(key, fmt::format("SGLang needs this to divide an engine's {} tp ranks", tp));
  if (schedulers == 1) draft.note("enable_dp_attention is left out: SGLang ignores it with a dp_size of 1");
  return schedulers;
}

}  // namespace sim
