// verl's settings, from each form of file that holds them.
#pragma once

#include <set>

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/script_launch.h"

namespace sim::verl {

/// A key that the user wrote, and what Hydra demands of the config for it.
struct GivenKey {
  /// `key=value` needs the key in the config, and `+key=value` needs it to have no value there.
  enum class Needs : std::uint8_t { presence, absence, nothing };

  std::string key;
  Needs needs = Needs::presence;
};

struct Input {
  std::shared_ptr<const Source> source;
  Settings settings{source};
  /// The module that is launched and the names of its configs, which say which trainer it is.
  std::string entry;
  std::vector<GivenKey> given;
  std::set<std::string> keys_of_configs;  ///< The job's own configs add these to verl's.
  bool has_every_default = false;         ///< As a printed config has.
  bool lacks_its_config = false;          ///< A program that is not verl's own may have any further key.
  bool is_a_log = false;
  bool has_run = false;       ///< The log has a step, so verl accepted the job.
  bool is_of_export = false;  ///< An export warns of a broken assertion, where an import stops.
  std::vector<std::string> notes;

  bool is_supervised() const { return entry.find("sft_trainer") != std::string::npos; }
  bool needs(std::string_view key) const {
    return std::ranges::any_of(
        given, [&](const GivenKey& one) { return one.key == key && one.needs == GivenKey::Needs::presence; });
  }
};

/// Tells the forms apart by their content. Throws InvalidInput.
Input read_any_form(const std::shared_ptr<const Source>& source, const ImportOptions& options);

Imported import_input(Input input, const ImportOptions& options);

bool trains_on_megatron(Input& input);
bool trains_on_veomni(Input& input);

}  // namespace sim::verl
