// A command's description, and the arguments that it was given.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/base/text.h"
#include "sim/cli/console.h"

namespace sim::cli {

enum class ExitCode : std::uint8_t { done = 0, could_not_finish = 1, invalid_input = 2, does_not_fit = 3 };

inline ExitCode verdict(bool fits) { return fits ? ExitCode::done : ExitCode::does_not_fit; }

struct Flag {
  std::string_view name;
  std::string_view value;  ///< What stands for it in the help; empty for a switch.
  std::string_view help;
  bool repeats = false;
};

inline constexpr Flag kJsonFlag{"json", "", "print JSON, and nothing else, on standard output"};
inline constexpr Flag kSetFlag{"set", "PATH=VALUE",
                               "change a key of the scenario; the value is YAML; repeatable", true};

struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>, std::less<>> flags;

  bool has(std::string_view flag) const { return flags.contains(flag); }
  std::vector<std::string> all(std::string_view flag) const;
  std::optional<std::string> text(std::string_view flag) const;
  /// Throws BadValue.
  std::optional<std::int64_t> count(std::string_view flag) const;
};

/// What `parse` makes of the value of a flag, if it is given. Throws BadValue.
template <class Parse>
auto parse_flag(const Arguments& arguments, std::string_view flag, Parse parse)
    -> std::optional<decltype(parse(std::string()))> {
  try {
    const std::optional<std::string> text = arguments.text(flag);
    return text ? std::optional(parse(*text)) : std::nullopt;
  } catch (const BadValue& error) {
    throw BadValue("--{}: {}", flag, error.what());
  }
}

struct Command {
  std::string_view name;
  std::string_view operands;  ///< A word for each. The last may be in brackets, and end in "...".
  std::string_view summary;
  std::string_view example;
  std::vector<Flag> flags;
  /// It throws BadValue or InvalidInput for what the user must fix.
  ExitCode (*run)(const Arguments&, const Console&) = nullptr;
  std::string_view details;  ///< What only the command's own help says, below the summary.
};

/// `words` are those after the command's name. Throws BadValue.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

Command init_command();
Command schema_command();
Command run_command();
Command check_command();
Command list_command();
Command memory_command();
Command fit_command();
Command search_command();
Command compare_command();
Command sweep_command();
Command analyze_command();
Command report_command();
Command export_command();
Command import_command();
Command validate_command();
Command calibrate_command();

}  // namespace sim::cli
