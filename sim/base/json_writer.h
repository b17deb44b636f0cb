// Writes JSON straight to text, with no tree in between, so that a million rows cost only their bytes.
#pragma once

#include <concepts>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

namespace sim {

/// The writer places the commas, and the nesting of the calls gives the brackets:
///   json.object([&] {
///     json.field("name", name);
///     json.key("runs").list(runs, [&](const Run& run) { json.tuple(run.first, run.end); });
///   });
class JsonWriter {
 public:
  enum class Style : std::uint8_t {
    indented,  ///< For people: each value has a line, and a real number keeps its point.
    compact,   ///< For programs: there are no spaces, and the text is safe inside an HTML script element.
  };

  explicit JsonWriter(Style style) : style_(style) {}

  void null();
  /// Bytes that are not UTF-8 become U+FFFD.
  void value(std::string_view text);
  /// JSON has no infinity and no NaN, so those become null.
  void value(double number);
  template <std::integral Integer>
  void value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      literal(number ? "true" : "false");
    } else {
      integer(static_cast<std::int64_t>(number));
    }
  }
  /// Writes `count` / 1000 with all three decimals, which a double might not keep.
  void thousandths(std::int64_t count);

  /// Names the next value of an object.
  JsonWriter& key(std::string_view name);
  void field(std::string_view name, const auto& scalar) { key(name).value(scalar); }

  /// `fill` writes the fields.
  void object(const std::invocable auto& fill) { nest('{', '}', style_ == Style::indented, fill); }
  /// `fill` writes the items.
  void list(const std::invocable auto& fill) { nest('[', ']', style_ == Style::indented, fill); }
  /// Each item has a line even in the compact style, so that a long list can be searched and compared.
  void list_of_lines(const std::invocable auto& fill) { nest('[', ']', true, fill); }
  void list(const std::ranges::range auto& items, const auto& write_item) {
    list([&] {
      for (const auto& item : items) write_item(item);
    });
  }
  void list(const std::ranges::range auto& scalars) {
    list(scalars, [&](const auto& scalar) { value(scalar); });
  }
  void tuple(const auto&... scalars) {
    list([&] { (value(scalars), ...); });
  }

  std::string finish() && { return std::move(text_); }

 private:
  /// The state of the innermost open list or object.
  struct Level {
    int depth = 0;
    bool breaks_lines = false;
    bool is_empty = true;
  };

  void nest(char opener, char closer, bool breaks_lines, const auto& fill) {
    const Level outer = open(opener, breaks_lines);
    fill();
    close(closer, outer);
  }
  Level open(char opener, bool breaks_lines);
  void close(char closer, Level outer);
  void start_value();
  void break_line(int depth);
  void literal(std::string_view text);
  void integer(std::int64_t number);
  void escape(char c);

  Style style_;
  std::string text_;
  Level level_;
  bool follows_key_ = false;
};

}  // namespace sim
