#include "sim/base/csv.h"

#include <random>

#include <gmock/gmock.h>

namespace sim::test {
namespace {

using CsvCells = std::vector<std::vector<std::string>>;

std::string csv_of(const CsvCells& rows) {
  CsvWriter writer;
  for (const std::vector<std::string>& row : rows) writer.row(row);
  return std::move(writer).finish();
}

CsvCells cells_in(std::string_view text) {
  CsvCells rows;
  for (CsvReader reader(text); const std::optional<CsvRow> row = reader.next();) rows.push_back(row->cells);
  return rows;
}

TEST(Csv, RandomTablesComeBack) {
  const std::vector<std::string> pieces{"a",  "7",  " ", ",", ";", "\t", "\"",
                                        "\n", "\r", "#", "=", "-", "'",  "é"};
  for (int seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    CsvCells rows(1 + random() % 4, std::vector<std::string>(1 + random() % 4));
    for (std::vector<std::string>& row : rows) {
      for (std::string& cell : row) {
        for (auto count = random() % 5; count > 0; --count) cell += pieces[random() % pieces.size()];
      }
      // A blank row would be passed over.
      row[random() % row.size()] += 'x';
    }
    ASSERT_EQ(read_csv(csv_of(rows)), rows) << "seed " << seed;
  }
}

TEST(Csv, NoCellIsWrittenAsAFormula) {
  EXPECT_EQ(csv_of({{"=1+1", "+a", "-a", "@a", " =a", "'=a", "'a", "-1.5"}}),
            "'=1+1,'+a,'-a,'@a,' =a,''=a,'a,-1.5\n");
}

TEST(Csv, FindsTheSeparatorOutsideQuotes) {
  EXPECT_EQ(cells_in("a;b\r\n1,5;2\r\n"), (CsvCells{{"a", "b"}, {"1,5", "2"}}));
  EXPECT_EQ(cells_in("# x, \"y\na\tb\n1;2\t3\n"), (CsvCells{{"a", "b"}, {"1;2", "3"}}));
  EXPECT_EQ(cells_in("a,b\n1,x;y\n"), (CsvCells{{"a", "b"}, {"1", "x;y"}}));
  EXPECT_EQ(cells_in("a,b\n1,\"x\n;\ty\""), (CsvCells{{"a", "b"}, {"1", "x\n;\ty"}}));
}

TEST(Csv, AnUnclosedQuoteNamesItsLine) {
  // In the second text, the quote of the next row must not pass for the closing one.
  for (const char* text : {"a,\"b\nc\"\n1,\"x\n2,y\n", "a,b\n\n1,\"x\n2,\"y\"\n"}) {
    EXPECT_THAT([&] { read_csv(text); },
                testing::ThrowsMessage<UnclosedQuote>(testing::HasSubstr("on line 3 is not closed")));
  }
}

TEST(Csv, ATableHasNamedCellsAndCommentsAnywhere) {
  EXPECT_EQ(read_table("# Source.\nname, note\n# More.\nx , \"a, \"\"b\"\"\"\n"),
            (std::vector<TableRow>{{{"name", "x"}, {"note", "a, \"b\""}}}));
  EXPECT_THROW(read_table("a,b\n1\n"), BadValue);
}

}  // namespace
}  // namespace sim::test
