#include "scenarios/frameworks/common/model_names.h"

#include "models/architecture/presets.h"
#include "sim/base/text.h"

namespace sim {

const ModelShape* preset_shaped_like(std::string name) {
  name = lower_case(name);
  const auto replace = [&](std::string_view old, std::string_view with) {
    if (const std::size_t at = name.find(old); at != std::string::npos) name.replace(at, old.size(), with);
  };
  for (const std::string_view suffix : {"-fp16", "-v0.2"}) replace(suffix, "");
  for (const auto& [old, with] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{{"qwen2.5-math-", "qwen2.5-"},
                                                                            {"qwen2.5-coder-", "qwen2.5-"},
                                                                            {"qwen2-", "qwen2.5-"},
                                                                            {"deepseek-v3.1", "deepseek-v3"},
                                                                            {"llama-3-", "llama-3.1-"},
                                                                            {"skywork-reward-", ""}})
    replace(old, with);
  return preset_by_name(name);
}

}  // namespace sim
