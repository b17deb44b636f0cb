#include "sim/cli/traces.h"

#include "analysis/trace/trace_file.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim::cli {
namespace {

Node parse_embedded(std::string_view name, const std::string& text,
                    std::initializer_list<std::string_view> keys) {
  try {
    Node document = parse_yaml(decode_source(std::string(name), text));
    for (const std::string_view key : keys) {
      if (document.find(key) == nullptr) throw BadValue("is damaged: {} has no {}", name, key);
    }
    return document;
  } catch (const InvalidInput& error) {
    throw BadValue("is damaged: {}: {}", name, error.errors().front().message);
  }
}

}  // namespace

OpenTrace::OpenTrace(const std::string& path, std::string_view bytes) {
  reading(path, [&] {
    trace = read_trace(bytes);
    scenario = parse_embedded("/scenario", trace.scenario, {"cluster"});
    result = parse_embedded("/result", trace.result,
                            {"fits", "step_s", "makespan_s", "peak_bytes", "rpcs", "groups", "problems"});
  });
}

double figure_in(const Node& map, std::string_view key) {
  const Node* value = map.find(key);
  return value != nullptr && is_number(value->scalar) ? std::strtod(value->scalar.c_str(), nullptr) : 0;
}

bool fits(const Node& result) { return result.find("fits")->scalar == "true"; }

}  // namespace sim::cli
