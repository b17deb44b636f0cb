#include "scenarios/writer.h"

#include <charconv>
#include <filesystem>

#include "scenarios/format/sections.h"

namespace sim {
namespace {

bool is_plain_number(std::string_view text) {
  double ignored = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ignored);
  return error == std::errc() && end == text.data() + text.size() &&
         text.find_first_of("nN") == std::string_view::npos;
}

void make_absolute(Node& path) {
  if (!path.is_scalar() || !path.position.source) return;
  const std::filesystem::path found = std::filesystem::path(path.position.source->folder) / path.scalar;
  if (std::error_code missing; std::filesystem::exists(found, missing))
    path.scalar = std::filesystem::absolute(found).lexically_normal().string();
}

}  // namespace

Node write_scenario(const Scenario& scenario) { return write_keys(top_level_keys(), scenario); }

Node as_written(Node document) {
  if (document.kind == Node::Kind::text && is_plain_number(document.scalar)) document.kind = Node::Kind::real;
  if (document.scalar == "true" || document.scalar == "false") document.kind = Node::Kind::boolean;
  for (Node& item : document.items) item = as_written(std::move(item));
  for (Entry& entry : document.entries) {
    if (entry.key == "config" || entry.key == "file") make_absolute(entry.value);
    entry.value = as_written(std::move(entry.value));
  }
  return document;
}

}  // namespace sim
