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

TEST(LengthsFile, AQuotedCellMayHoldLineBreaks) {
  EXPECT_THAT(lengths_in("response_length,response\n900,\"The answer is\n42\"\n700,\"a;\nb; c\"\n"),
              testing::ElementsAre(900, 700));
}

TEST(LengthsFile, ARowThatStartsWithAHashIsDataIfItHasALength) {
  EXPECT_THAT(lengths_in("prompt,response_length\n### Instruction: add,900\nhello,700\nbye,800\n"),
              testing::ElementsAre(900, 700, 800));
  for (const char* text :
       {"# run 7, \"3\n10\n# 50\n200\n# done; all\n", "response_length,id\n10,1\n#50,2\n200,3\n",
        "Title\n# old,5\nid,response_length\n1,10\n# later, slower\n2,200\n"}) {
    EXPECT_THAT(lengths_in(text), testing::ElementsAre(10, 200)) << text;
  }
}

TEST(LengthsFile, ReadsQuotesThatNoProgramEscaped) {
  EXPECT_THAT(lengths_in("prompt,response_length\nsay \"a, b\",1\n\"Hi\" she said,2\na 5\" disk,3\n"),
              testing::ElementsAre(1, 2, 3));
}

TEST(LengthsFile, AnUnclosedQuoteIsRefusedAtItsLine) {
  try {
    lengths_in("response_length,response\n900,ok\n700,\"The answer\n800,ok\n");
    FAIL();
  } catch (const InvalidInput& error) {
    EXPECT_EQ(error.errors().front().position.line, 3);
  }
}

TEST(LengthsFile, RefusesWhatItWouldHaveToGuess) {
  for (const char* text :
       {"", "a,b\n1,2\n", "10\nten\n", "10\n-3\n", "10\n2.5\n", "id,response_length\n1,10\n2,5\nTotal,15\n"})
    EXPECT_THROW(lengths_in(text), InvalidInput) << text;
}

}  // namespace
}  // namespace sim::test
