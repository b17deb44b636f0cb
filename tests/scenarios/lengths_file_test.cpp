#include "scenarios/lengths_file.h"

#include <gmock/gmock.h>

#include "sim/base/document/source.h"

namespace sim::test {
namespace {

std::vector<int> lengths_in(const std::string& text) {
  return parse_lengths(decode_source("lengths.csv", text), std::nullopt, "response_length");
}

TEST(LengthsFile, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& text : {std::string("10\n200\n"),
                                  std::string("\xEF\xBB\xBF"
                                              "10\r\n\r\n200 \r\n"),
                                  std::string("Lengths of run 7\ntokens\n\"10\"\n200.0\n"),
                                  std::string("id;response_length\n1;10\n2;200\n"),
                                  std::string("\xFF\xFE"
                                              "1\0"
                                              "0\0\n\0"
                                              "2\0"
                                              "0\0"
                                              "0\0",
                                              14)}) {
    EXPECT_THAT(lengths_in(text), testing::UnorderedElementsAre(10, 200)) << text;
  }
}

TEST(LengthsFile, RefusesWhatItWouldHaveToGuess) {
  for (const char* text :
       {"", "a,b\n1,2\n", "10\nten\n", "10\n-3\n", "10\n2.5\n", "id,response_length\n1,10\n2,5\nTotal,15\n"})
    EXPECT_THROW(lengths_in(text), InvalidInput) << text;
}

}  // namespace
}  // namespace sim::test
