#include <algorithm>
#include <csignal>

#include "sim/api/call.h"
#include "sim/cli/command.h"
#include "sim/cli/text_table.h"

namespace sim::cli {
namespace {

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

void print_overview(const std::vector<Command>& commands, const Console& console) {
  console.line("Simulates RL post-training of LLMs on GPU clusters: will it fit, and how long is a step?\n");
  TextTable table({"", ""});
  for (const Command& command : commands)
    table.add({fmt::format("sim {} {}", command.name, command.operands), std::string(command.summary)});
  table.print(console, "  ");
  console.line("\n`sim COMMAND --help` lists a command's flags. A FILE of - is standard input.");
  console.line("Exit codes: 0 done, 1 could not finish, 2 invalid input, 3 done but the plan does not fit.");
}

void print_help(const Command& command, const Console& console) {
  console.line("sim {} {}: {}\n", command.name, command.operands, command.summary);
  if (!command.details.empty()) console.line("{}\n", command.details);
  TextTable table({"", ""});
  for (const Flag& flag : command.flags)
    table.add({fmt::format("--{} {}", flag.name, flag.value), std::string(flag.help)});
  table.print(console, "  ");
  console.line("\nExample: {}", command.example);
}

ExitCode dispatch(std::vector<std::string> words, const Console& console) {
  const std::vector<Command> commands{
      init_command(),   run_command(),      check_command(),     list_command(),
      memory_command(), fit_command(),      search_command(),    compare_command(),
      sweep_command(),  analyze_command(),  report_command(),    export_command(),
      import_command(), validate_command(), calibrate_command(), schema_command()};
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.emplace_back(command.name);
  if (words.empty()) throw BadValue("expected a command: {}; see `sim --help`", one_of(names));
  if (words.front() == "help" && words.size() == 2) words = {words.back(), "--help"};
  const std::string name = words.front();
  words.erase(words.begin());
  if (name == "--version") {
    console.line("sim {}", api::version());
    return ExitCode::done;
  }
  if (name == "help" || asks_for_help(name)) {
    print_overview(commands, console);
    return ExitCode::done;
  }
  const auto command = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& known) { return known.name == name; });
  if (command == commands.end())
    throw BadValue("unknown command {}; {}", in_quotes(name),
                   name.starts_with('-') ? suggest(name, {{"--help", "--version"}}) : suggest(name, names));
  if (std::any_of(words.begin(), std::find(words.begin(), words.end(), "--"), asks_for_help)) {
    print_help(*command, console);
    return ExitCode::done;
  }
  return command->run(parse_arguments(*command, words), console);
}

ExitCode run(std::vector<std::string> words) {
  const Console console;
  try {
    return dispatch(std::move(words), console);
  } catch (const InvalidInput& error) {
    console.note(error.what());
    return ExitCode::invalid_input;
  } catch (const api::BadOption& error) {
    // Each option has the name of its flag.
    console.note(fmt::format("sim: --{}", error.what()));
    return ExitCode::invalid_input;
  } catch (const BadValue& error) {
    console.note(fmt::format("sim: {}", error.what()));
    return ExitCode::invalid_input;
  } catch (const ReaderLeft&) {
    return ExitCode::could_not_finish;
  } catch (const std::bad_alloc&) {
    console.note("sim: out of memory");
  } catch (const std::exception& error) {
    console.note(fmt::format("sim: {}", printable(error.what())));
  }
  return ExitCode::could_not_finish;
}

}  // namespace
}  // namespace sim::cli

int main(int argc, char** argv) {
  // A file-size limit or a closed pipe then fails the write, which can be cleaned up and reported.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  return static_cast<int>(sim::cli::run({argv + 1, argv + argc}));
}
