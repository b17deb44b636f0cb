// The terms in which trace.h declares its tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace sim {

struct Trace;

namespace trace_format {

/// A list of names in the file. A column that indexes it is exported with the names themselves.
struct NameList {
  const char* path = nullptr;
  std::vector<std::string> Trace::*names = nullptr;
};

/// What the values of a column index. They run from `least` to below `count`.
struct Reference {
  std::string_view into;  ///< A message says that a wrong value "points outside" this.
  std::int64_t (*count)(const Trace&) = nullptr;
  std::int64_t least = 0;

  /// The same, with -1 for "none".
  constexpr Reference or_none() const { return {into, count, -1}; }
};

template <class Row, class Integer>
struct Column {
  constexpr Column(const char* title, Integer Row::*field) : name(title), member(field) {}
  constexpr Column(const char* title, Integer Row::*field, NameList names)
      : name(title), member(field), list(names) {}
  constexpr Column(const char* title, Integer Row::*field, Reference target)
      : name(title), member(field), reference(target) {}

  constexpr bool is_named() const { return list.path != nullptr; }

  const char* name;
  Integer Row::*member;
  NameList list;
  Reference reference;
};

/// A table that is added to the format must be optional, so that the files of earlier releases still open.
enum class Presence : std::uint8_t { required, optional };

template <class Row, class... Integers>
struct Table {
  static_assert((sizeof(Integers) + ...) == sizeof(Row),
                "each member needs a column, and padding would make the bytes differ between runs");

  constexpr Table(const char* title, std::vector<Row> Trace::*member, Presence need,
                  Column<Row, Integers>... all)
      : name(title), rows(member), presence(need), columns(all...) {}

  void for_each_column(const auto& visit) const {
    std::apply([&](const auto&... column) { (visit(column), ...); }, columns);
  }

  const char* name;
  std::vector<Row> Trace::*rows;
  Presence presence;
  std::tuple<Column<Row, Integers>...> columns;
};

}  // namespace trace_format
}  // namespace sim
