#pragma once

#include "sim/api/input.h"
#include "sim/search/answer.h"
#include "sim/search/plugins.h"

namespace sim::api {

/// The options that decide what a search finds. A sweep can apply them to each of its points.
struct SearchMethod {
  std::optional<std::string> strategy;  ///< The default is the first of a plug-in, or else auto.
  std::vector<std::filesystem::path> plugins;
  std::optional<Seconds> budget;  ///< It includes costing. With neither limit, a search takes up to 3 s.
  std::optional<std::int64_t> evaluations;
  std::int64_t seed = 0;
  std::vector<std::string> keep;  ///< These RPCs stay as they are placed.
  search::Objective objective = search::Objective::time;
  /// A plan must leave this share of each device free. See search::SearchSettings for the default.
  std::optional<double> headroom;
  std::optional<search::AnyStrategy> own_strategy;  ///< It runs in place of the one that `strategy` names.
};

struct SearchOptions {
  ScenarioInput scenario;
  SearchMethod method;
  std::int64_t top = 1;                 ///< The answer lists so many plans that really differ.
  std::optional<std::int64_t> threads;  ///< The default is all cores.
  OutputPath output;                    ///< It receives the scenario with the best plan, if there is one.
  /// It is called when the inputs have been read, and the costing of candidates begins.
  std::function<void()> on_start;
  /// It is called from any thread, with the share of that costing that is done.
  std::function<void(double)> on_costing;
  /// It is called from another thread, about ten times a second.
  std::function<void(const search::Progress&)> on_progress;
};

struct SearchResult {
  search::Answer answer;
  search::Objective objective = search::Objective::time;
  std::string strategy;
  std::vector<std::string> caveats;  ///< These are the scenario's.
  /// If the output could not be written, this holds the error, so that the answer is not lost with it.
  std::exception_ptr write_error;

  bool found() const { return !answer.plans.empty(); }
  /// Gives the scenario with the best plan, if there is one.
  std::optional<std::string> yaml() const;
  Node json() const;
};

/// Finds the best placement. If it is interrupted, it returns the best so far.
SearchResult search(const SearchOptions& options, const Monitor& monitor = {});

/// Checks a SearchMethod and keeps its plug-ins loaded, for one search or for many.
class Searcher {
 public:
  /// It refuses an `output` that would replace a plug-in.
  Searcher(SearchMethod method, const OutputPath& output);

  const search::AnyStrategy& strategy() const { return strategy_; }
  /// The caller adds what does not change the answer, such as the threads.
  search::SearchSettings settings_for(const Scenario& scenario) const;

 private:
  SearchMethod method_;
  search::Strategies strategies_;
  search::AnyStrategy strategy_;
};

/// Returns the threads that were asked for, or else the number of cores. Throws BadOption.
int thread_count(std::optional<std::int64_t> threads);

}  // namespace sim::api
