// libFuzzer's entry point. SIM_FUZZ_TARGET names the reader.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <stdexcept>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const sim::fuzz::Target chosen = [] {
    const char* name = std::getenv("SIM_FUZZ_TARGET");
    for (const sim::fuzz::Target& target : sim::fuzz::targets()) {
      if (name != nullptr && target.name == name) return target;
    }
    throw std::invalid_argument("SIM_FUZZ_TARGET names no target");
  }();
  sim::fuzz::accepts(chosen, {data, data + size});
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// Random bytes seldom leave a file valid. Another number does, and so reaches the checks and the estimates.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  constexpr std::string_view kDigits = "0123456789";
  std::mt19937 random(seed);
  std::string text(data, data + size);
  const std::size_t start = text.find_first_of(kDigits, random() % (size + 1));
  if (start == std::string::npos || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::uint64_t power = std::uint64_t{1} << (random() % (random() % 2 == 0 ? 6 : 64));
  text.replace(start, text.find_first_not_of(kDigits, start) - start,
               std::to_string(power + random() % 3 - 1));
  text.resize(std::min(text.size(), most));
  std::copy(text.begin(), text.end(), data);
  return text.size();
}
