// What goes into an import and what comes out, whichever framework it is of.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "scenarios/frameworks/common/named_files.h"
#include "scenarios/software/release.h"
#include "sim/base/document/node.h"

namespace sim {

struct Framework;

/// What an import has consulted beside the launch file.
struct Consulted {
  NamedFiles files;
  std::set<std::string> variables;  ///< These names of --env have had an effect.
};

struct ImportOptions {
  /// The values of --env. A name with a dot or a hyphen is one of the framework's own keys.
  std::map<std::string, std::string> environment;
  std::span<const std::string> overrides;  ///< The values of --set.
  /// The arguments of a script. For any other input, they are more overrides.
  std::span<const std::string> arguments;
  std::optional<Release> release;         ///< The value of the importer's release flag.
  std::span<const std::string> appended;  ///< These overrides come after all else.
  std::shared_ptr<Consulted> consulted = std::make_shared<Consulted>();
};

struct Imported {
  Node document;
  std::vector<std::string> comments;
  std::vector<std::string> refusals;  ///< Why the job would not start, or not work. The comments repeat them.
  /// These are settings that an export chooses, though the document has no key for them.
  std::vector<std::string> unstated;
  std::vector<std::string> caveats;  ///< These are the comments that every answer about the job repeats.
};

/// Says whether a name of --env is a key of the framework's, since no shell variable could have it.
inline bool names_a_key(std::string_view name) { return name.find_first_of(".-") != std::string_view::npos; }
/// Says whether a variable describes the machine, so that one command may give it to many files.
bool describes_the_machine(std::string_view name);
/// After an import, gives a warning for each such variable that had no effect. Throws InvalidInput for any
/// other, which may be misspelt.
std::vector<std::string> check_variables_were_used(const std::shared_ptr<const Source>& source,
                                                   const ImportOptions& options);

/// Throws InvalidInput, which names the program, if the file is plainly another's than the framework's. Says
/// whether anything in it shows that it is the framework's.
bool check_is_of(const Framework& framework, const std::shared_ptr<const Source>& source);
/// Gives the framework whose file this is. Throws InvalidInput if none is likelier than all the others.
const Framework& recognise_framework(const std::shared_ptr<const Source>& source);

}  // namespace sim
