#include "sim/search/plugins.h"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include "sim/base/text.h"
#include "sim/search/strategies/built_in.h"

namespace sim::search {

Strategies::Strategies() : strategies_(built_in_strategies()) {}

void Strategies::load(const std::filesystem::path& library) {
  const auto refuse = [&](const std::string& why) {
    return BadValue("--plugin {}: {}", printable(library.string()), why);
  };
  if (std::error_code missing; !std::filesystem::is_regular_file(library, missing))
    throw refuse("there is no such file");
  const auto loaded = std::make_shared<boost::dll::shared_library>();
  try {
    loaded->load(std::filesystem::absolute(library), boost::dll::load_mode::rtld_now);
  } catch (const std::exception& error) {
    throw refuse(fmt::format("it cannot be loaded: {}", printable(error.what())));
  }
  const auto require = [&](const char* symbol) {
    if (!loaded->has(symbol))
      throw refuse(fmt::format("it lacks the symbol {}; add SIM_PLUGIN(...) from strategy.h", symbol));
    return symbol;
  };
  if (const int version = loaded->get<int()>(require("sim_interface_version"))();
      version != kInterfaceVersion) {
    throw refuse(
        fmt::format("it was built for version {} of the interface, and this program has {}; rebuild it "
                    "against this program's strategy.h",
                    version, kInterfaceVersion));
  }
  auto& strategy_at = loaded->get<const Strategy*(std::size_t)>(require("sim_strategy"));
  if (strategy_at(0) == nullptr) throw refuse("it has no strategy");
  libraries_.push_back(loaded);
  for (std::size_t index = 0; strategy_at(index) != nullptr; ++index) {
    const Strategy* strategy = strategy_at(index);
    const auto has_its_name = [&](const Strategy& known) {
      return lower_case(known.name) == lower_case(strategy->name);
    };
    if (strategy->name.empty() || strategy->run == nullptr)
      throw refuse("a strategy lacks its name or its function");
    if (std::any_of(strategies_.begin(), strategies_.end(), has_its_name))
      throw refuse(fmt::format("there is already a strategy named {}", in_quotes(strategy->name)));
    strategies_.push_back(*strategy);
  }
}

const Strategy& Strategies::find(std::string_view name) const {
  std::vector<std::string> names;
  for (const Strategy& strategy : strategies_) {
    if (lower_case(strategy.name) == lower_case(name)) return strategy;
    names.emplace_back(strategy.name);
  }
  throw BadValue("--strategy: unknown value {}; {}", in_quotes(name), suggest(name, names));
}

}  // namespace sim::search
