// Each target's folder holds its seeds, and every input that once broke it. A name says what must happen.
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace sim::fuzz {
namespace {

TEST(FuzzCorpus, EachInputIsAcceptedOrRefusedAsItsNameSays) {
  for (const Target& target : targets()) {
    int inputs = 0;
    for (const auto& file : std::filesystem::directory_iterator(std::filesystem::path(SIM_ROOT) /
                                                                "tests/fuzz/corpus" / target.name)) {
      std::ifstream stream(file.path(), std::ios::binary);
      const std::string bytes(std::istreambuf_iterator<char>(stream), {});
      EXPECT_EQ(accepts(target, bytes), !file.path().filename().string().starts_with("refused-"))
          << file.path();
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << target.name;
  }
}

}  // namespace
}  // namespace sim::fuzz
