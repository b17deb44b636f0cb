// The one file that includes Program_options, which is slow to compile and to lint.
#include "sim/cli/command.h"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "sim/base/quantity_text.h"

namespace sim::cli {
namespace {

namespace po = boost::program_options;

std::vector<po::option> split_options(const Command& command, const std::vector<std::string>& words) {
  po::options_description known;
  std::vector<std::string> names{"--help"};
  for (const Flag& flag : command.flags) {
    const std::string name(flag.name);
    names.push_back("--" + name);
    if (flag.value.empty()) {
      known.add_options()(name.c_str(), "");
    } else {
      known.add_options()(name.c_str(), po::value<std::string>(), "");
    }
  }
  try {
    return po::command_line_parser(words)
        .options(known)
        .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
        .run()
        .options;
  } catch (const po::unknown_option& error) {
    const std::string written = error.get_option_name();
    throw BadValue("unknown flag {}; {}", in_quotes(written),
                   suggest(written.substr(0, written.find('=')), names));
  } catch (const po::error& error) {
    throw BadValue("{}", printable(error.what()));
  }
}

}  // namespace

std::vector<std::string> Arguments::all(std::string_view flag) const {
  const auto found = flags.find(flag);
  return found == flags.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Arguments::text(std::string_view flag) const {
  return all(flag).empty() ? std::nullopt : std::optional(all(flag).front());
}

std::optional<std::int64_t> Arguments::count(std::string_view flag) const {
  return parse_flag(*this, flag, parse_count);
}

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  for (const po::option& option : split_options(command, words)) {
    const auto flag = std::find_if(command.flags.begin(), command.flags.end(),
                                   [&](const Flag& known) { return known.name == option.string_key; });
    const bool is_operand = flag == command.flags.end();
    if (!is_operand && !flag->repeats && arguments.has(flag->name))
      throw BadValue("--{} is given twice; keep one", flag->name);
    if (!is_operand && !option.value.empty() && option.value.front().empty())
      throw BadValue("--{} needs a value", flag->name);
    std::vector<std::string>& values = is_operand ? arguments.operands : arguments.flags[option.string_key];
    values.insert(values.end(), option.value.begin(), option.value.end());
  }
  const std::vector<std::string_view> names = split(command.operands, ' ');
  const std::size_t wanted = std::count_if(names.begin(), names.end(), [](std::string_view name) {
    return !name.empty() && !name.starts_with('[');
  });
  if (arguments.operands.size() < wanted)
    throw BadValue("expected {}, as in: {}", command.operands, command.example);
  const std::size_t most = command.operands.empty() ? 0 : names.size();
  if (arguments.operands.size() > most && !command.operands.ends_with("...")) {
    throw BadValue("expected only {}, but {} follows", most > 0 ? command.operands : "flags",
                   in_quotes(arguments.operands[most]));
  }
  return arguments;
}

}  // namespace sim::cli
