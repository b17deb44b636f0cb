#include "scenarios/format/keys.h"

namespace sim {

void decode(const Field& field, Bandwidth& value) {
  value = parse_bandwidth(field.text());
  if (value.per_second == 0) throw BadValue("a bandwidth must be above 0, such as 400Gb/s");
}

void decode(const Field& field, FlopRate& value) {
  value = parse_flop_rate(field.text());
  if (value.per_second == 0) throw BadValue("a FLOP rate must be above 0, such as 989TFLOP/s");
}

double number_between(const Field& field, double least, double most) {
  const double value = parse_number(field.text());
  if (value < least || value > most)
    throw BadValue("{} is out of range; use a number from {} to {}", value, least, most);
  return value;
}

void require_keys(const Field& map, std::initializer_list<std::string_view> keys, std::string_view why) {
  std::vector<std::string> refused;
  for (const Field& field : map.entries()) {
    if (!field.ok()) refused.push_back(field.key());
  }
  for (const std::string_view key : keys) {
    if (map.has(key) || closest(key, refused)) continue;
    map.at({key}).error(fmt::format("this key is required{}{}", why.empty() ? "" : " ", why));
  }
}

std::filesystem::path path_in(const Field& field) {
  const std::shared_ptr<const Source>& source = field.node().position.source;
  return std::filesystem::path(source ? source->folder : "") / field.text();
}

}  // namespace sim
