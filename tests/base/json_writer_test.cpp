#include "sim/base/json_writer.h"

#include <bit>
#include <cmath>
#include <random>

#include <gmock/gmock.h>

#include "sim/base/document/node.h"

namespace sim::test {
namespace {

std::string compact_json(const auto& scalar) {
  JsonWriter json(JsonWriter::Style::compact);
  json.value(scalar);
  return std::move(json).finish();
}

TEST(Json, ADocumentIsIndented) {
  const Node node =
      Node::map({{"a", Node::list({Node::integer(-1), Node::real(2), Node::real(1e-5), Node()})},
                 {"b", Node::map({{"c", Node::list()}, {"d", Node::map()}})},
                 {"<\n>", Node::boolean(true)}});
  EXPECT_EQ(to_json(node), R"({
  "a": [
    -1,
    2.0,
    1e-05,
    null
  ],
  "b": {
    "c": [],
    "d": {}
  },
  "<\n>": true
}
)");
}

TEST(Json, TheCompactStyleBreaksLinesOnlyWhereAsked) {
  JsonWriter json(JsonWriter::Style::compact);
  json.object([&] {
    json.field("name", "x");
    json.key("rows").list_of_lines([&] {
      json.tuple(1, 2.0, false);
      json.list(std::vector<std::string>{"a", "b"});
      json.thousandths(9'007'199'254'740'993);
      json.thousandths(-5);
    });
  });
  EXPECT_EQ(std::move(json).finish(),
            "{\"name\":\"x\",\"rows\":[\n[1,2,false],\n[\"a\",\"b\"],\n9007199254740.993,\n-0.005\n]}");
}

TEST(Json, CompactTextCannotEndAScriptElement) {
  EXPECT_EQ(compact_json("</script><!--&\"\\\n"), R"("\u003c/script\u003e\u003c!--\u0026\"\\\u000a")");
}

TEST(Json, WhatJsonCannotHoldIsReplaced) {
  EXPECT_EQ(compact_json("é\xFF\xC3\""), "\"é\uFFFD\uFFFD\\\"\"");
  EXPECT_EQ(compact_json(std::nan("")), "null");
  EXPECT_EQ(to_json(Node::real(HUGE_VAL)), "null\n");
}

TEST(Json, RandomNumbersReadBackExactly) {
  for (int seed = 0; seed < 2000; ++seed) {
    const auto number = std::bit_cast<double>(std::mt19937_64(seed)());
    if (!std::isfinite(number)) continue;
    EXPECT_EQ(std::strtod(compact_json(number).c_str(), nullptr), number);
    EXPECT_EQ(std::strtod(to_json(Node::real(number)).c_str(), nullptr), number);
  }
}

}  // namespace
}  // namespace sim::test
