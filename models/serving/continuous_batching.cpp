#include "models/serving/continuous_batching.h"

#include <queue>

#include "models/workload/load.h"

namespace sim {
namespace {

/// The sum over `steps` steps of max(floor, first + step * slope).
Seconds sum_with_floor(Seconds floor, Seconds first, Seconds slope, double steps) {
  double floored = 0;
  if (first < floor)
    floored = slope.count() > 0 ? std::min(steps, std::ceil((floor - first) / slope)) : steps;
  return floored * floor + (steps - floored) * (first + slope * (floored + steps - 1) / 2);
}

class Replica {
 public:
  Replica(std::span<const Request> requests, const EngineModel& engine)
      : requests_(requests),
        engine_(engine),
        progress_(requests.size()),
        users_of_prefix_(requests.back().prefix - requests.front().prefix + 1),
        unfinished_(static_cast<int>(requests.size())) {}

  ReplicaRun run() {
    while (unfinished_ > 0) {
      preempt_until_a_step_fits();
      if (!step_with_prefill()) decode_until_next_event();
      retire_finished();
    }
    return result_;
  }

 private:
  enum class State : std::uint8_t { waiting, prefilling, decoding, finished };

  struct Progress {
    State state = State::waiting;
    int generated = 0;        ///< When it was last admitted.
    std::int64_t finish = 0;  ///< The count of steps at which it will be done, while it decodes.
  };

  int& users_of_prefix(int request) {
    return users_of_prefix_[requests_[request].prefix - requests_.front().prefix];
  }
  bool prefix_is_held(int request) { return engine_.shares_prefixes && users_of_prefix(request) > 0; }
  int admitted() const { return decoding_ + (prefilling_ >= 0 ? 1 : 0); }
  bool reserves() const { return engine_.reserved_response > 0; }
  /// Tokens that the next step adds to the cache.
  int growth(int sequences) const { return reserves() ? 0 : sequences; }
  int own_tokens(int generated) const { return reserves() ? engine_.reserved_response : generated; }

  /// Frees the cache of a request that has `generated` tokens.
  void release(int request, int generated) {
    --users_of_prefix(request);
    cached_ -= own_tokens(generated) + (prefix_is_held(request) ? 0 : requests_[request].prompt);
  }

  void stop_decoding(int request, int generated, State state) {
    release(request, generated);
    context_ -= requests_[request].prompt + generated;
    --decoding_;
    progress_[request] = {state, generated};
  }

  /// The newest request gives way, and will recompute what it had.
  void preempt_until_a_step_fits() {
    while (admitted() > 1 && cached_ + growth(admitted()) > engine_.cache.capacity(admitted())) {
      while (progress_[admission_order_.back()].state == State::finished) admission_order_.pop_back();
      const int request = admission_order_.back();
      admission_order_.pop_back();
      Progress& progress = progress_[request];
      if (progress.state == State::prefilling) {
        release(request, progress.generated);
        progress.state = State::waiting;
        prefilling_ = -1;
      } else {
        stop_decoding(request, requests_[request].response - static_cast<int>(progress.finish - steps_),
                      State::waiting);
      }
      preempted_.push_back(request);
      ++result_.preemptions;
    }
  }

  bool admit_next() {
    if (admitted() >= engine_.max_sequences || (preempted_.empty() && next_new_ == std::ssize(requests_)))
      return false;
    const int request = preempted_.empty() ? next_new_ : preempted_.back();
    const int prompt = requests_[request].prompt;
    const int generated = progress_[request].generated;
    const double needed = own_tokens(generated) + (prefix_is_held(request) ? 0 : prompt);
    if (admitted() > 0 && cached_ + needed + growth(admitted() + 1) > engine_.cache.capacity(admitted() + 1))
      return false;
    if (preempted_.empty()) {
      ++next_new_;
    } else {
      preempted_.pop_back();
    }
    // Even a prompt that is cached whole runs its last token, to get logits.
    prefill_end_ = std::max(prompt + generated, 1);
    prefill_done_ = prefix_is_held(request) ? std::min(prompt, prefill_end_ - 1) : 0;
    cached_ += needed;
    ++users_of_prefix(request);
    progress_[request].state = State::prefilling;
    prefilling_ = request;
    admission_order_.push_back(request);
    return true;
  }

  /// The step that ends a prefill also samples the request's next token.
  void start_decoding(int request) {
    Progress& progress = progress_[request];
    progress.state = State::decoding;
    progress.finish = steps_ + requests_[request].response - progress.generated;
    finishes_.emplace(progress.finish, request);
    context_ += requests_[request].prompt + progress.generated;
    ++decoding_;
    prefilling_ = -1;
  }

  ///   t = the sum over layers of per_cached_token x min(context, sequences x window)
  Seconds reading_the_cache() const {
    Seconds time{};
    for (const AttentionCost& layers : engine_.attention)
      time += std::min(context_, 1.0 * decoding_ * layers.window) * layers.per_cached_token;
    return time;
  }

  /// Gives the time of attention for the tokens of one prompt from `first` up to `end`.
  Seconds attending_in_prefill(int first, int end) const {
    Seconds time{};
    for (const AttentionCost& layers : engine_.attention) {
      const auto pairs = [&](int tokens) { return Load::of_sequence(tokens, layers.window).window_pairs; };
      time += (pairs(end) - pairs(first)) * layers.per_pair;
    }
    return time;
  }

  /// Chunked prefill: prompts fill what the decoding requests leave of the token budget.
  bool step_with_prefill() {
    Seconds attention = reading_the_cache();
    int tokens = decoding_;
    const int decodes = decoding_;
    while (tokens < engine_.max_batched_tokens && (prefilling_ >= 0 || admit_next())) {
      const int chunk = std::min(prefill_end_ - prefill_done_, engine_.max_batched_tokens - tokens);
      attention += attending_in_prefill(prefill_done_, prefill_done_ + chunk);
      tokens += chunk;
      prefill_done_ += chunk;
      if (prefill_done_ == prefill_end_) start_decoding(prefilling_);
    }
    if (tokens == decodes) return false;
    advance(1, engine_.step_cost(tokens, decoding_), attention, {});
    return true;
  }

  void decode_until_next_event() {
    drop_stale_finishes();
    auto steps = static_cast<double>(finishes_.top().first - steps_);
    if (admitted() > 1 && !reserves()) {
      const double room = engine_.cache.capacity(admitted()) - cached_ - admitted();
      steps = std::min(steps, std::floor(room / decoding_) + 1);
    }
    // Attention grows with each step until a window is full, which is one more kind of event.
    Seconds slope{};
    for (const AttentionCost& layers : engine_.attention) {
      const double until_full = layers.window - context_ / decoding_;
      if (until_full <= 0) continue;
      steps = std::min(steps, std::ceil(until_full));
      slope += decoding_ * layers.per_cached_token;
    }
    advance(steps, engine_.step_cost(decoding_, decoding_), reading_the_cache(), slope);
  }

  /// Runs `steps` alike steps, in which attention starts at `attention` and rises by `slope` each time.
  void advance(double steps, const EngineStepCost& cost, Seconds attention, Seconds slope) {
    const Seconds first = cost.on_device() + cost.attention_share * attention;
    const Seconds total =
        sum_with_floor(cost.launching, first, cost.attention_share * slope, steps) +
        steps * (cost.overhead + engine_.per_context_token * (context_ + decoding_ * (steps - 1) / 2));
    largest_batch_ = std::max(largest_batch_, decoding_);
    TimeBreakdown& time = result_.time;
    if (2 * unfinished_ < largest_batch_) {
      time[TimePart::tail] += total;
    } else {
      const Seconds on_device = steps * (first + cost.attention_share * slope * (steps - 1) / 2);
      time[TimePart::tp] += steps * cost.tensor_communication;
      time[TimePart::ep] += steps * cost.expert_communication;
      time[TimePart::compute] += on_device - steps * (cost.tensor_communication + cost.expert_communication);
      time[TimePart::overhead] += std::max(Seconds(), total - on_device);
    }
    steps_ += static_cast<std::int64_t>(steps);
    context_ += steps * decoding_;
    cached_ += steps * growth(decoding_);
  }

  /// A preempted request leaves its old entry behind.
  void drop_stale_finishes() {
    while (!finishes_.empty()) {
      const auto [finish, request] = finishes_.top();
      if (progress_[request].state == State::decoding && progress_[request].finish == finish) return;
      finishes_.pop();
    }
  }

  void retire_finished() {
    for (drop_stale_finishes(); !finishes_.empty() && finishes_.top().first <= steps_;
         drop_stale_finishes()) {
      const int request = finishes_.top().second;
      stop_decoding(request, requests_[request].response, State::finished);
      --unfinished_;
    }
  }

  using Finish = std::pair<std::int64_t, int>;

  std::span<const Request> requests_;
  const EngineModel& engine_;
  std::vector<Progress> progress_;
  std::vector<int> users_of_prefix_;
  std::vector<int> admission_order_;
  std::vector<int> preempted_;  ///< They wait ahead of new requests, the last preempted first.
  std::priority_queue<Finish, std::vector<Finish>, std::greater<>> finishes_;
  int unfinished_;
  int next_new_ = 0;
  int decoding_ = 0;
  int largest_batch_ = 0;
  int prefilling_ = -1;  ///< The one request whose prefill is under way.
  int prefill_done_ = 0;
  int prefill_end_ = 0;
  std::int64_t steps_ = 0;
  double cached_ = 0;   ///< Tokens in the cache, a shared prompt counted once.
  double context_ = 0;  ///< Tokens that the decoding requests attend to, a shared prompt counted for each.
  ReplicaRun result_;
};

}  // namespace

ReplicaRun run_replica(std::span<const Request> requests, const EngineModel& engine) {
  return requests.empty() ? ReplicaRun{} : Replica(requests, engine).run();
}

}  // namespace sim
