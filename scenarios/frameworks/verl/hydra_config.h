// The Hydra configs that a job or its recipe puts on top of verl's own. verl's own are known without a file.
#pragma once

#include "scenarios/frameworks/verl/input.h"

namespace sim::verl {

/// What a launch says of its config. A part that it leaves out is empty.
struct ConfigChoice {
  std::string program;      ///< It is a module or a file.
  std::string name;         ///< This is --config-name.
  std::string folder;       ///< This is --config-path, which starts from the program's folder.
  std::string more_folder;  ///< This is --config-dir.
  std::string search_path;  ///< This is the list hydra.searchpath.
  Position position;
};

/// Adds the settings of that config and of those that it builds on. Throws InvalidInput, which names a file
/// that is missing.
void add_chosen_config(Input& input, ConfigChoice choice, NamedFiles& files);
/// Does the same where the input itself is the config.
void add_config(Input& input, const Node& document, NamedFiles& files);

}  // namespace sim::verl
