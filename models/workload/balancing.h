// Which sequences each data-parallel replica of a pass gets in each optimizer step, and in what order.
#pragma once

#include <queue>
#include <span>
#include <vector>

#include "models/setup.h"

namespace sim {

/// The lengths that each replica gets in one optimizer step.
using Shares = std::vector<std::vector<int>>;

/// Gives the shares of each of so many optimizer `steps`, from the `lengths` of a whole batch.
std::vector<Shares> deal_to_replicas(std::span<const int> lengths, int steps, const RpcSetup& setup);

/// The framework balances the whole batch over so many parts. If 0, each step is dealt by itself.
int balanced_parts(const RpcSetup& setup);

/// Calls `place(length, bin)` for each of the falling `lengths`, with the bin that holds the least so far.
template <class Place>
void deal_to_lightest(std::span<const int> lengths, int bins, Place place) {
  using Fill = std::pair<std::int64_t, int>;
  std::priority_queue<Fill, std::vector<Fill>, std::greater<>> lightest;
  for (int bin = 0; bin < bins; ++bin) lightest.emplace(0, bin);
  for (const int length : lengths) {
    const auto [tokens, bin] = lightest.top();
    lightest.pop();
    lightest.emplace(tokens + length, bin);
    place(length, bin);
  }
}

}  // namespace sim
