// Asynchronous training. See algorithms/async_utils/, and algorithms/single_controller.py.
#include "scenarios/frameworks/nemo_rl/job.h"

namespace sim::nemo_rl {
namespace {

constexpr std::string_view kRecomputes = "recompute_kv_cache_after_weight_updates";

/// vLLM is only asked to reset its prefix cache, which leaves the caches of running requests alone.
void list_recomputation(const Job& job, const std::string& key, const Stream& stream) {
  if (job.s.flag(key, false) && stream.at_sync == AtSync::keep && stream.ahead != 0)
    job.draft.list_as_not_modelled(key, "true");
}

int samples_of(const Job& job, std::int64_t groups) {
  return static_cast<int>(
      std::min<std::int64_t>(std::min<std::int64_t>(groups, kMostSequences) * job.samples, kMostSequences));
}

/// See AsyncTrajectoryCollector, which after 0.7.0 no longer limits the groups in flight.
Stream stream_of_the_collector(const Job& job) {
  const int ahead = job.s.count(job.async_key("max_trajectory_age_steps"), 1);
  const bool pauses = job.s.flag(job.async_key("in_flight_weight_updates"), false) && job.backend != "dynamo";
  Stream stream{.ahead = ahead, .take = Take::in_order, .at_sync = pauses ? AtSync::keep : AtSync::drain};
  if (job.release < kAfterTheLastTag) stream.concurrency = samples_of(job, std::int64_t{ahead} * job.prompts);
  list_recomputation(job, job.async_key(kRecomputes), stream);
  return stream;
}

std::optional<Stream> stream_of_the_single_controller(const Job& job) {
  const std::string key = "async_rl.sampler.name";
  const std::string sampler = job.s.text(key, "in_order");
  if (!mentions(sampler, {"^in_order$", "^weight_fifo$", "^ready_first$", "^windowed$"}))
    throw job.s.error_at(key,
                         "only the samplers in_order, weight_fifo, ready_first and windowed are supported");
  const int lookahead = job.s.count("async_rl.sampler.max_lookahead_versions", 1, 0);
  const int staleness = job.s.count("async_rl.sampler.max_staleness_versions", 1, 0);
  const int groups = job.s.count("async_rl.max_inflight_prompts", 32);
  Stream stream{.ahead = sampler == "in_order" ? lookahead : staleness,
                .concurrency = samples_of(job, groups),
                .take = sampler == "in_order" || sampler == "weight_fifo" ? Take::in_order : Take::ready,
                .at_sync = AtSync::keep};
  const std::string buffer_key = "async_rl.max_buffered_rollouts";
  const int buffer = job.s.count(buffer_key, 64);
  if (sampler == "windowed") {
    stream.ahead.reset();
    if (staleness < kVersionsOutOfReach) stream.max_age = staleness;
    if (buffer < kMostSequences) job.draft.list_as_not_modelled(buffer_key, std::to_string(buffer));
  } else if (buffer < (*stream.ahead + 1) * job.prompts) {
    job.draft.expect_refusal(fmt::format("{} must hold a batch, and every batch ahead of it", buffer_key));
  }
  // The passes of one optimizer step then start before its batch is whole.
  const std::string least_key = "async_rl.min_groups_for_streaming_train";
  const int least = job.s.count(least_key, 32);
  if (least < job.prompts) job.draft.list_as_not_modelled(least_key, std::to_string(least));
  if (least > job.prompts)
    job.draft.expect_refusal(fmt::format("{} is above the prompts of a step", least_key));
  list_recomputation(job, fmt::format("async_rl.{}", kRecomputes), stream);
  // A job that is on-policy and starts its whole batch at once needs no stream.
  return stream.ahead == 0 && groups >= job.prompts ? std::nullopt : std::optional(stream);
}

}  // namespace

std::optional<Stream> read_stream(const Job& job) {
  std::optional<Stream> stream;
  if (job.s.flag(job.async_key("enabled"), false)) {
    stream = stream_of_the_collector(job);
  } else if (job.s.has("async_rl")) {
    stream = stream_of_the_single_controller(job);
  }
  if (!stream || !job.is_colocated) return stream;
  job.draft.note("asynchronous training on the engines' own devices is taken as a batch job");
  return std::nullopt;
}

}  // namespace sim::nemo_rl
