#include "scenarios/frameworks/common/script_launch.h"

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/flags.h"
#include "sim/base/document/source.h"

namespace sim {
namespace {

/// Gives the length of the echoed command with which `text` starts. A quoted word may run over several lines,
/// as the JSON of `ray job submit` does.
std::size_t length_of_echo(std::string_view text) {
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_quoted && text[at] == '\n') return at;
    if (!is_quoted && text.substr(at).starts_with("\\'")) {
      ++at;
    } else if (text[at] == '\'') {
      is_quoted = !is_quoted;
    } else if (text.substr(at).starts_with("\n+")) {
      break;  // The next echo starts, so the quote was never closed.
    }
  }
  return std::min(text.find('\n'), text.size());
}

/// Gives the launch that `set -x` echoed, and its line. It is empty if there is none.
std::pair<std::string, int> echoed_launch(std::string_view text, const LaunchSigns& signs) {
  int line = 1;
  for (const std::string_view one : split(text, '\n')) {
    if (const std::size_t start = one.find_first_not_of('+');
        start > 0 && start != std::string_view::npos && one[start] == ' ') {
      std::string_view command = text.substr(one.data() - text.data() + start);
      command = command.substr(0, length_of_echo(command));
      // The arrays that a launch is put together from are echoed before it.
      const bool assigns_an_array = command.find("=(") < command.find(' ', 1);
      if (!assigns_an_array && command.find(signs.echoed) != std::string_view::npos)
        return {std::string(command), line};
    }
    ++line;
  }
  return {"", 1};
}

/// No program has a name such as --flag or section.key=value.
bool is_a_lost_argument(std::string_view program) {
  return program.starts_with("--") || (is_override(program) && program.find('=') != std::string_view::npos);
}

/// Web pages and word processors put these in. A word that has one could pass for the value of the flag
/// before.
void refuse_typeset_signs(const shell::Argument& word, const std::shared_ptr<const Source>& source) {
  const bool is_prose = word.text.find(' ') != std::string::npos;
  if (!is_prose && mentions(word.text, {"\u00a0", "\u3000", "\u200b"}))
    throw InvalidInput(
        position_of(word, source), "",
        "this has a no-break or other special space, which bash takes for a letter; use a plain one");
  if (!is_prose && mentions(word.text, {"^\u2013", "^\u2014", "^\u2018", "^\u201c"}))
    throw InvalidInput(position_of(word, source), "",
                       "a word here starts with a typeset dash or quote; use plain ones, as in --flag");
}

const shell::Invocation& the_launch(const shell::ScriptRun& run, const std::shared_ptr<const Source>& source,
                                    const LaunchSigns& signs, Settings& settings) {
  const auto launches = [&](const shell::Invocation& one) {
    if (signs.is_launch != nullptr && !signs.is_launch(one)) return false;
    return std::ranges::any_of(one.arguments,
                               [&](const shell::Argument& argument) { return signs.is_in(argument.text); }) &&
           !mentions(one.arguments.front().text, {"^pkill$", "^grep$", "^pgrep$"});
  };
  const auto launch = std::ranges::find_if(run.invocations, launches);
  if (launch == run.invocations.end()) {
    for (const shell::Invocation& other : run.invocations) {
      const std::string& program = other.arguments.front().text;
      if (shell::Unknowns::any_in(program) && other.arguments.size() > 1 &&
          is_override(other.arguments[1].text))
        throw settings.unresolved("which program is launched", program);
    }
    if (!run.missing_files.empty())
      throw InvalidInput(run.missing_files.back().second, "",
                         fmt::format("nothing here launches {}, unless {} does, which is missing",
                                     signs.title, printable(run.missing_files.back().first)));
    if (run.stop)
      throw InvalidInput(*run.stop, "",
                         fmt::format("the script stops here, before it launches {}; see what it checks, "
                                     "and put its arguments after its name, or add --env NAME=VALUE",
                                     signs.title));
    throw InvalidInput({source}, "",
                       fmt::format("nothing here launches {}; expected {}", signs.title, signs.expected));
  }
  // A loop that tries again makes new marks for the same unknowns.
  const auto written = [&](const shell::Invocation& one) {
    return settings.unknowns().as_written(shell::joined(one.arguments));
  };
  for (auto other = launch + 1; other != run.invocations.end(); ++other) {
    if (is_a_lost_argument(other->arguments.front().text))
      throw InvalidInput(
          other->position, "",
          "this line is a command of its own, so the launch never gets it. A backslash is missing "
          "above, or a space, a blank line or a comment follows one");
    if (!launches(*other) || written(*other) == written(*launch)) continue;
    if (!launch->doubt.empty()) throw settings.unresolved("which job is launched", launch->doubt);
    throw InvalidInput(position_of(other->arguments.front(), source), "",
                       "the script launches several jobs; choose one, with --env for a loop's variable");
  }
  return *launch;
}

}  // namespace

bool is_plainly_a_script(const Source& source) {
  return source.text.starts_with("#!") || mentions(source.name, {".sh$", ".slurm$", ".sbatch$"});
}

ScriptLaunch find_launch(const std::shared_ptr<const Source>& source, const ImportOptions& options,
                         const LaunchSigns& signs, Settings& settings, std::string command) {
  const std::string& text = source->text;
  int line = 1;
  if (command.empty()) std::tie(command, line) = echoed_launch(text, signs);
  const bool is_script = command.empty();
  if (is_script && text.size() > NamedFiles::kLargestFile)
    throw InvalidInput(
        {source}, "",
        fmt::format("this holds no config or overrides of {}, and is too long for a launch script",
                    signs.title));
  std::map<std::string, std::string> variables = options.environment;
  std::erase_if(variables, [](const auto& variable) { return names_a_key(variable.first); });
  // The words of a command that is given or echoed have been expanded already.
  shell::ScriptRun run = shell::interpret(source, is_script ? text : "set -f +B; " + command, line, variables,
                                          options.arguments, options.consulted->files);
  if (is_script && !options.arguments.empty() && !run.takes_arguments)
    throw InvalidInput(
        {source}, "",
        fmt::format("the script takes no arguments; give a key of {} with --env KEY=VALUE", signs.title));
  for (const auto& [name, value] : variables) {
    if (std::ranges::count(run.unused_environment, name) == 0) options.consulted->variables.insert(name);
  }
  settings.unknowns() = std::move(run.unknowns);
  ScriptLaunch launch{.command = the_launch(run, source, signs, settings)};
  for (const shell::Argument& word : launch.command.arguments) refuse_typeset_signs(word, source);
  if (!is_script) launch.more_arguments = options.arguments;
  launch.notes = std::move(run.notes);
  return launch;
}

Position position_of(const shell::Argument& argument, const std::shared_ptr<const Source>& source) {
  return {argument.source ? argument.source : source, argument.line, argument.line > 0 ? 1 : 0};
}

std::shared_ptr<const Source> written_config(const shell::Invocation& launch, const std::string& path,
                                             Settings& settings) {
  const auto written = launch.written_files.find(path);
  if (written == launch.written_files.end()) return nullptr;
  const std::string name = settings.unknowns().as_written(path);
  if (shell::Unknowns::any_in(written->second))
    throw settings.unresolved("the config " + name, written->second);
  const std::filesystem::path place = std::filesystem::path(settings.source().folder) / name;
  return decode_source(name, written->second, place.parent_path().string());
}

void pass_over_unknown(const shell::Argument& argument, Settings& settings, std::vector<std::string>& notes) {
  if (!settings.unknowns().without_unset(argument.text).empty())
    throw settings.unresolved("an argument of the launch", argument.text);
  const shell::Unknown* unknown = settings.unknowns().first_in(argument.text);
  notes.push_back(fmt::format("{} on line {} is taken to be empty", unknown->what, unknown->line));
}

void add_allocator_options(const shell::Invocation& launch, const std::shared_ptr<const Source>& source,
                           Settings& settings) {
  const std::string assignment = fmt::format("{}=", kAllocatorVariable);
  const Position position = position_of(launch.arguments.front(), source);
  if (const auto options = launch.environment.find(std::string(kAllocatorVariable));
      options != launch.environment.end())
    settings.apply_override(assignment + options->second, position);
  // They may also be an argument, as in `env NAME=VALUE python3 ...`.
  for (const shell::Argument& argument : launch.arguments) {
    if (argument.text.starts_with(assignment)) settings.apply_override(argument.text, position);
  }
}

}  // namespace sim
