#include "scenarios/frameworks/slime/input.h"

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/common/shell/script_files.h"
#include "scenarios/frameworks/slime/flag_names.h"
#include "scenarios/frameworks/slime/printed_arguments.h"
#include "scenarios/frameworks/slime/slime.h"
#include "sim/base/document/source.h"

namespace sim::slime {
namespace {

bool names_the_launch(std::string_view argument) {
  return mentions(argument, {"^--rollout-batch-size", "^train.py$", "/train.py$", "train_async.py$"});
}

constexpr LaunchSigns kLaunch{
    .title = "slime",
    .expected = "a script that runs train.py or train_async.py, or a log that shows that command",
    .is_in = names_the_launch,
    .echoed = " --rollout-batch-size"};

constexpr std::string_view kTimersOfALog = "'perf/train_wait_time':";

/// Ray starts a job's log with its command.
std::string entrypoint_in(std::string_view text) {
  const std::size_t heading = text.find("Running entrypoint for job ");
  if (heading == std::string_view::npos) return "";
  const std::string_view line = text.substr(heading, text.find('\n', heading) - heading);
  const std::size_t colon = line.find(": ");
  if (colon == std::string_view::npos || line.find(kLaunch.echoed) == std::string_view::npos) return "";
  return std::string(std::count(text.begin(), text.begin() + heading, '\n'), '\n')
      .append(line.substr(colon + 2));
}

/// Leaves out the words that are no flag and no flag's value, which slime ignores.
shell::Arguments flags_among(std::span<const shell::Argument> words, Input& input) {
  shell::Arguments flags;
  bool takes_values = false;
  for (const shell::Argument& word : words) {
    const shell::Unknown* unknown = input.settings.unknowns().first_in(word.text);
    if (word.text.starts_with("--") && word.text != "--") {
      const std::string name = word.text.substr(2);
      takes_values = name.find('=') == std::string::npos && !is_a_switch(name);
      flags.push_back(word);
    } else if (unknown != nullptr && unknown->what.find("model_args_utils.py") != std::string::npos) {
      input.notes.emplace_back(
          "the model's flags come from Python, which is not run; its checkpoint gives its shape");
    } else if (takes_values) {
      flags.push_back(word);
    } else if (unknown != nullptr) {
      pass_over_unknown(word, input.settings, input.notes);
    } else if (!trim(word.text).empty()) {
      input.notes.push_back(fmt::format("{} on line {} belongs to no flag, and slime ignores it",
                                        in_quotes(word.text), word.line));
    }
  }
  return flags;
}

/// Its keys override the flags: see slime_validate_args in utils/arguments.py.
void add_custom_config(const shell::Invocation& launch, const std::shared_ptr<const Source>& source,
                       const ImportOptions& options, Input& input) {
  Settings& s = input.settings;
  const std::string key = "custom-config-path";
  if (!s.has(key)) return;
  std::shared_ptr<const Source> file;
  if (const auto written = launch.written_files.find(*s.raw(key)); written != launch.written_files.end()) {
    if (shell::Unknowns::any_in(written->second)) throw s.unresolved("the custom config", written->second);
    file = decode_source(s.unknowns().as_written(written->first), written->second);
  } else {
    const std::filesystem::path path = s.text(key);
    std::filesystem::path found = shell::find_from(*source, path);
    if (found.empty() && path.is_absolute()) found = shell::find_moved(*source, path);
    file = options.consulted->files.open(found.empty() ? path : found,
                                         s.error_at(key, "").errors().front().position, 1);
  }
  const Node config = parse_yaml(file);
  if (!config.is_map() && !config.is_null())
    throw InvalidInput(config.position, "", "expected a map of slime's arguments");
  for (const Entry& entry : config.entries) {
    std::string name = entry.key;
    std::ranges::replace(name, '_', '-');
    s.set(name,
          entry.value.is_scalar() ? entry.value.scalar
                                  : (entry.value.is_null() ? "null" : flow_text(entry.value)),
          entry.value.position);
    input.custom_keys.insert(name);
  }
}

void read_command(const std::shared_ptr<const Source>& source, const ImportOptions& options, Input& input) {
  ScriptLaunch launch = find_launch(source, options, kLaunch, input.settings, entrypoint_in(source->text));
  input.notes = std::move(launch.notes);
  const shell::Arguments& words = launch.command.arguments;
  auto entry = std::ranges::find_if(words, [](const shell::Argument& word) {
    return word.text.ends_with(".py") && !word.text.starts_with('-');
  });
  if (const auto module = std::ranges::find(words, "-m", &shell::Argument::text); module < entry)
    entry = module + 1;
  if (entry == words.end())
    throw InvalidInput(position_of(words.front(), source), "",
                       "expected this launch to name its program, such as train.py");
  input.entry = entry->text;
  add_flags(input.settings, flags_among({entry + 1, words.end()}, input), source, input.notes);
  apply_given_flags(input.settings, launch.more_arguments, options);
  add_custom_config(launch.command, source, options, input);
  // Ray's workers get the variable from the shell that started Ray, from the job's runtime, or from
  // --train-env-vars.
  const auto exported = launch.command.environment.find(std::string(kAllocatorVariable));
  input.has_expandable_segments =
      mentions(shell::joined(words) + (exported != launch.command.environment.end() ? exported->second : ""),
               {"expandable_segments:True"});
}

void read_table(const std::shared_ptr<const Source>& log, const ImportOptions& options, Input& input) {
  add_printed_arguments(log, input.settings);
  apply_given_flags(input.settings, options.arguments, options);
  input.has_defaults = true;
  input.has_expandable_segments =
      mentions(input.settings.text("train-env-vars"), {"expandable_segments:True"});
}

}  // namespace

Likeness recognise(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  if (mentions(text, {"--rollout-batch-size", "--actor-num-gpus-per-node"}) || has_printed_arguments(text))
    return Likeness::strong;
  return mentions(text, {kTimersOfALog, "--hf-checkpoint"}) ? Likeness::some : Likeness::none;
}

Input read_launch(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  const std::string_view text = source->text;
  Input input{Settings(source)};
  const bool shows_command = !entrypoint_in(text).empty() ||
                             (mentions(text, {"^+ ", "\n+ ", "\n++ "}) && mentions(text, {kLaunch.echoed}));
  const bool has_table = has_printed_arguments(text);
  input.is_a_log = shows_command || has_table;
  // Only a command tells what was chosen from what is a default, but only the table has a custom config's
  // keys.
  if (has_table && (!shows_command || mentions(text, {"--custom-config-path"}))) {
    read_table(source, options, input);
  } else if (!input.is_a_log && mentions(text, {kTimersOfALog}) && !mentions(text, {kLaunch.echoed})) {
    throw InvalidInput(
        {source}, "",
        "this log shows neither its command nor its table of arguments; import the launch script, "
        "and give this log to `sim calibrate`");
  } else {
    read_command(source, options, input);
  }
  input.is_of_miles =
      mentions(text, {"/miles/utils/", "/miles/train", "/root/miles", " miles.rollout.", "MILES_"}) ||
      std::ranges::any_of(input.settings.keys(), is_only_of_miles);
  return input;
}

}  // namespace sim::slime
