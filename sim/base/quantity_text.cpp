#include "sim/base/quantity_text.h"

#include <array>
#include <charconv>
#include <span>

#include "sim/base/text.h"

namespace sim {
namespace {

struct Unit {
  std::string_view symbol;
  long double size;
};

struct Dimension {
  std::string_view noun;
  std::string_view examples;
  std::span<const Unit> units;
  Unit largest;
};

constexpr long double kKibi = 1024;
constexpr long double kMebi = kKibi * kKibi;
constexpr long double kGibi = kKibi * kMebi;
constexpr long double kTebi = kKibi * kGibi;

// Times and sizes are written back in the first unit that holds them whole.
constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"s", 1e9L}, {"ms", 1e6L}, {"us", 1e3L}, {"ns", 1}, {"µs", 1e3L}, {"min", 60e9L}, {"h", 3600e9L}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"TiB", kTebi},
                                                 {"GiB", kGibi},
                                                 {"GB", 1e9L},
                                                 {"MiB", kMebi},
                                                 {"MB", 1e6L},
                                                 {"KiB", kKibi},
                                                 {"B", 1},
                                                 {"kB", 1e3L},
                                                 {"KB", 1e3L},
                                                 {"TB", 1e12L}});
constexpr auto kBandwidthUnits = std::to_array<Unit>(
    {{"B/s", 1},       {"kB/s", 1e3L},   {"KB/s", 1e3L},   {"MB/s", 1e6L},     {"GB/s", 1e9L},
     {"TB/s", 1e12L},  {"KiB/s", kKibi}, {"MiB/s", kMebi}, {"GiB/s", kGibi},   {"TiB/s", kTebi},
     {"MBps", 1e6L},   {"GBps", 1e9L},   {"TBps", 1e12L},  {"b/s", 0.125L},    {"kb/s", 125},
     {"Mb/s", 125e3L}, {"Gb/s", 125e6L}, {"Tb/s", 125e9L}, {"Gbit/s", 125e6L}, {"bps", 0.125L},
     {"kbps", 125},    {"Mbps", 125e3L}, {"Gbps", 125e6L}, {"Tbps", 125e9L}});
constexpr auto kFlopUnits = std::to_array<Unit>({{"FLOP/s", 1},
                                                 {"MFLOP/s", 1e6L},
                                                 {"GFLOP/s", 1e9L},
                                                 {"TFLOP/s", 1e12L},
                                                 {"PFLOP/s", 1e15L},
                                                 {"GFLOPS", 1e9L},
                                                 {"TFLOPS", 1e12L},
                                                 {"PFLOPS", 1e15L}});

constexpr Dimension kTime{"time", "250ms, 1.5s or 2min", kTimeUnits, {"100000h", 3600e14L}};
constexpr Dimension kSize{"size", "80GiB or 80GB", kSizeUnits, {"256TiB", Bytes::kLargest}};
constexpr Dimension kBandwidth{
    "bandwidth", "450GB/s (bytes) or 400Gb/s (bits)", kBandwidthUnits, {"1000000TB/s", 1e18L}};
constexpr Dimension kFlopRate{"FLOP rate", "989TFLOP/s", kFlopUnits, {"1000PFLOP/s", 1e18L}};

struct Reading {
  long double number;
  std::string unit;
};

/// The number that starts `text`, and what follows it.
Reading read_number(std::string_view text, std::string_view noun, std::string_view examples) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  text = trim(text);
  std::string digits;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    if (text[i] == ',' && between_digits) {
      throw BadValue("the comma in {} could be a decimal point or a thousands separator; write 1.5 or 1_500",
                     in_quotes(text));
    }
    const bool skipped = (text[i] == '_' && between_digits) || (i == 0 && text[i] == '+');
    if (!skipped) digits += text[i];
  }
  long double number = 0;
  const char* end = digits.data() + digits.size();
  const auto [rest, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || !(std::abs(number) < 1e300L)) {
    throw BadValue("{} is not a {}; write it like {}", in_quotes(text), noun, examples);
  }
  return {number, std::string(trim({rest, end}))};
}

std::int64_t parse_quantity(std::string_view text, const Dimension& dimension) {
  const Reading reading = read_number(text, dimension.noun, dimension.examples);
  if (reading.number < 0) throw BadValue("a {} cannot be negative", dimension.noun);
  if (reading.unit.empty()) {
    if (reading.number == 0) return 0;
    throw BadValue("{} needs a unit; write it like {}", in_quotes(text), dimension.examples);
  }
  // In a bandwidth, and in 80Gb, the case tells bits from bytes.
  const std::string lowered = lower_case(reading.unit);
  const bool case_matters =
      dimension.noun == kBandwidth.noun || (reading.unit.ends_with('b') && reading.unit != lowered);
  for (const Unit& unit : dimension.units) {
    if (case_matters ? unit.symbol != reading.unit : lower_case(unit.symbol) != lowered) continue;
    const long double value = reading.number * unit.size;
    if (value > dimension.largest.size) {
      throw BadValue("{} is too large; the limit is {}", in_quotes(text), dimension.largest.symbol);
    }
    return std::llround(value);
  }
  if (dimension.noun == kSize.noun && lowered.size() == 1 && lowered.find_first_of("kmgt") == 0)
    throw BadValue("{} is ambiguous: it could count in thousands or in 1024s; write it like {}",
                   in_quotes(text), dimension.examples);
  throw BadValue("{} is not a unit of {}{}; write it like {}", in_quotes(reading.unit), dimension.noun,
                 case_matters ? " (letter case matters: b is a bit and B a byte)" : "", dimension.examples);
}

std::string in_whole_units(std::int64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  const auto unit = std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
    return value % static_cast<std::int64_t>(candidate.size) == 0;
  });
  return fmt::format("{}{}", value / static_cast<std::int64_t>(unit->size), unit->symbol);
}

/// `rate` over 10^`places`. Dividing a double would round away the last digits of a large rate.
std::string with_point_moved(double rate, int places) {
  std::string digits = fmt::format("{:0{}.0f}", rate, places + 1);
  digits.insert(digits.size() - places, ".");
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits;
}

/// Three significant digits, and never an exponent.
std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size >= 99.95 || size == 0) return fmt::format("{:.0f}", value);
  return fmt::format("{:.{}f}", value, size >= 9.995 ? 1 : 2);
}

}  // namespace

double parse_number(std::string_view text) {
  const Reading reading = read_number(text, "number", "0.6");
  if (!reading.unit.empty()) throw BadValue("{} is not a number; write it like 0.6", in_quotes(text));
  return static_cast<double>(reading.number);
}

std::int64_t parse_count(std::string_view text) {
  constexpr std::string_view kExamples = "8192, 8_192 or 8k";
  const Reading reading = read_number(text, "whole number", kExamples);
  const bool in_k = lower_case(reading.unit) == "k";
  const long double value = reading.number * (in_k ? kKibi : 1);
  if ((!in_k && !reading.unit.empty()) || value != std::floor(value)) {
    throw BadValue("{} is not a whole number; write it like {}", in_quotes(text), kExamples);
  }
  if (std::abs(value) > 1e18L) throw BadValue("{} is too large", in_quotes(text));
  return std::llround(value);
}

Duration parse_duration(std::string_view text) { return Duration(parse_quantity(text, kTime)); }
Bytes parse_bytes(std::string_view text) { return Bytes(parse_quantity(text, kSize)); }
Bandwidth parse_bandwidth(std::string_view text) {
  return {static_cast<double>(parse_quantity(text, kBandwidth))};
}
FlopRate parse_flop_rate(std::string_view text) {
  return {static_cast<double>(parse_quantity(text, kFlopRate))};
}

std::string exact_text(Duration time) { return in_whole_units(time.count(), kTimeUnits); }
std::string exact_text(Bytes size) { return in_whole_units(size.count(), kSizeUnits); }
std::string exact_text(Bandwidth bandwidth) { return with_point_moved(bandwidth.per_second, 9) + "GB/s"; }
std::string exact_text(FlopRate rate) { return with_point_moved(rate.per_second, 12) + "TFLOP/s"; }

std::string rounded_text(Seconds time) {
  const double seconds = time.count();
  if (seconds >= 1 || seconds == 0) return three_digits(seconds) + " s";
  return seconds >= 1e-3 ? three_digits(seconds * 1e3) + " ms" : three_digits(seconds * 1e6) + " us";
}

std::string rounded_text(Bytes size) {
  double value = size.real();
  if (std::abs(value) < 1024) return fmt::format("{} B", size.count());
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    value /= 1024;
    if (std::abs(value) < 1024) return fmt::format("{} {}", three_digits(value), unit);
  }
  return three_digits(value / 1024) + " TiB";
}

std::string rounded_count(double count) {
  if (count >= 1e9) return three_digits(count / 1e9) + " B";
  if (count >= 1e6) return three_digits(count / 1e6) + " M";
  return with_separators(std::llround(count));
}

std::string with_separators(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

}  // namespace sim
