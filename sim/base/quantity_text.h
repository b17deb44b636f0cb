// Quantities as people write them. Every parser throws BadValue with an example of what would be right.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sim/base/quantity.h"

namespace sim {

/// A finite decimal number, such as 0.6, 1e-3 or 1_000.
double parse_number(std::string_view text);
/// A whole number: 8192, 8_192, 8192.0 or 8k, where k is 1024.
std::int64_t parse_count(std::string_view text);
Duration parse_duration(std::string_view text);
Bytes parse_bytes(std::string_view text);
Bandwidth parse_bandwidth(std::string_view text);
FlopRate parse_flop_rate(std::string_view text);

/// Text that parses back to exactly the same value.
std::string exact_text(Duration time);
std::string exact_text(Bytes size);
std::string exact_text(Bandwidth bandwidth);
std::string exact_text(FlopRate rate);

/// Rounded for reading: "41.7 s", "63.2 GiB", "7.62 B".
std::string rounded_text(Seconds time);
std::string rounded_text(Bytes size);
std::string rounded_count(double count);
/// "7,615,616,512".
std::string with_separators(std::int64_t count);

}  // namespace sim
