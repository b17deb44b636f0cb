// The one file that includes nlohmann-json, which is slow to compile and to lint.
#include <charconv>

#include <nlohmann/json.hpp>

#include "sim/base/document/node.h"

namespace sim {
namespace {

using Json = nlohmann::ordered_json;

template <class Number>
Number number_in(const std::string& text) {
  Number value{};
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

Json json_of(const Node& node) {
  switch (node.kind) {
    case Node::Kind::null: return nullptr;
    case Node::Kind::text: return node.scalar;
    case Node::Kind::integer: return number_in<std::int64_t>(node.scalar);
    case Node::Kind::real: return number_in<double>(node.scalar);
    case Node::Kind::boolean: return node.scalar == "true";
    case Node::Kind::list:
    case Node::Kind::map: break;
  }
  Json json = node.is_list() ? Json::array() : Json::object();
  for (const Node& item : node.items) json.push_back(json_of(item));
  for (const Entry& entry : node.entries) json[entry.key] = json_of(entry.value);
  return json;
}

}  // namespace

std::string to_json(const Node& node) {
  return json_of(node).dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sim
