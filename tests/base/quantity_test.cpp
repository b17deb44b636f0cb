#include <gmock/gmock.h>

#include "sim/base/quantity_text.h"
#include "sim/base/text.h"
#include "tests/support/scenarios.h"

namespace sim::test {
namespace {

TEST(Quantity, ReadsUnits) {
  EXPECT_EQ(parse_duration("250ms"), std::chrono::milliseconds(250));
  EXPECT_EQ(parse_duration("1.5 s"), std::chrono::milliseconds(1500));
  EXPECT_EQ(parse_duration("2min"), std::chrono::seconds(120));
  EXPECT_EQ(parse_duration("0"), Duration());
  EXPECT_EQ(parse_bytes("80GiB"), Bytes(80LL << 30));
  EXPECT_EQ(parse_bytes("80GB"), Bytes(80'000'000'000));
  EXPECT_EQ(parse_bandwidth("400Gb/s").per_second, 50e9);
  EXPECT_EQ(parse_bandwidth("400Gbps").per_second, 50e9);
  EXPECT_EQ(parse_bandwidth("450GB/s").per_second, 450e9);
  EXPECT_EQ(parse_flop_rate("989TFLOP/s").per_second, 989e12);
}

TEST(Quantity, ReadsCountsAsPeopleWriteThem) {
  for (const char* text : {"8192", "8_192", "8192.0", "8k", "08192"})
    EXPECT_EQ(parse_count(text), 8192) << text;
}

TEST(Quantity, RefusesWhatIsAmbiguousOrImpossible) {
  for (const char* text : {"80", "80G", "1,5GB", "-1GB", "1e30GB", "nan GB", ""})
    EXPECT_THROW(parse_bytes(text), BadValue) << text;
  for (const char* text : {"5", "1e300s", "-1s", "5 parsecs"})
    EXPECT_THROW(parse_duration(text), BadValue) << text;
  for (const char* text : {"1.5", "1e30", "0x10", "ten"}) EXPECT_THROW(parse_count(text), BadValue) << text;
}

TEST(Quantity, ExactTextReadsBack) {
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::int64_t count = std::int64_t{random.between(0, 1 << 20)} *
                               random.pick({1, 1000, 1024, 1'000'000, 1 << 20, 99'999'989});
    EXPECT_EQ(parse_duration(exact_text(Duration(count))), Duration(count));
    EXPECT_EQ(parse_bytes(exact_text(Bytes(count))), Bytes(count));
  }
}

TEST(Quantity, RatesOfEverySizeReadBack) {
  EXPECT_EQ(exact_text(parse_flop_rate("989.4TFLOP/s")), "989.4TFLOP/s");
  EXPECT_EQ(exact_text(parse_bandwidth("400Gb/s")), "50GB/s");
  EXPECT_EQ(exact_text(parse_bandwidth("20B/s")), "0.00000002GB/s");
  EXPECT_EQ(exact_text(Bandwidth{0}), "0GB/s");
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::int64_t bits = std::int64_t{random.between(0, 1 << 29)} << 30 | random.between(0, 1 << 30);
    const auto rate = static_cast<double>(bits >> random.between(0, 58));
    EXPECT_EQ(parse_bandwidth(exact_text(Bandwidth{rate})).per_second, rate);
    EXPECT_EQ(parse_flop_rate(exact_text(FlopRate{rate})).per_second, rate);
  }
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> words{"recompute", "offload"};
  EXPECT_EQ(closest("recompte", words), "recompute");
  EXPECT_EQ(closest("banana", words), std::nullopt);
}

TEST(Text, KeepsNamesFromDrivingATerminalOrAShell) {
  EXPECT_THAT(printable("a\033[2Jb"), testing::Not(testing::HasSubstr("\033")));
  EXPECT_EQ(shell_word("a.b=1"), "a.b=1");
  EXPECT_EQ(shell_word("it's [x]"), R"('it'\''s [x]')");
}

}  // namespace
}  // namespace sim::test
