#include "sim/base/document/node.h"
#include "sim/base/json_writer.h"

namespace sim {
namespace {

void write_node(JsonWriter& json, const Node& node) {
  switch (node.kind) {
    case Node::Kind::null: json.null(); break;
    case Node::Kind::text: json.value(node.scalar); break;
    case Node::Kind::integer: json.value(std::get<std::int64_t>(node.number)); break;
    case Node::Kind::real: json.value(std::get<double>(node.number)); break;
    case Node::Kind::boolean: json.value(node.scalar == "true"); break;
    case Node::Kind::list: json.list(node.items, [&](const Node& item) { write_node(json, item); }); break;
    case Node::Kind::map:
      json.object([&] {
        for (const Entry& entry : node.entries) write_node(json.key(entry.key), entry.value);
      });
  }
}

}  // namespace

std::string to_json(const Node& node) {
  JsonWriter json(JsonWriter::Style::indented);
  write_node(json, node);
  return std::move(json).finish() + '\n';
}

}  // namespace sim
