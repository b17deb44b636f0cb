#include "scenarios/frameworks/prime_rl/input.h"

#include <algorithm>
#include <utility>

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/log.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/prime_rl/config.h"
#include "scenarios/frameworks/prime_rl/prime_rl.h"
#include "sim/base/document/source.h"
#include "sim/base/document/toml.h"

namespace sim::prime_rl {
namespace {

struct CommandWord {
  std::string text;
  Position position;
};

bool is_the_program(std::string_view word) {
  return word == "rl" || mentions(word, {"bin/rl$", "entrypoints.rl$"});
}

/// Gives the arguments of `rl`. A name such as that of `conda activate rl` has none.
std::span<const shell::Argument> arguments_of_rl(const shell::Invocation& command) {
  const auto program = std::ranges::adjacent_find(command.arguments, [](const auto& word, const auto& next) {
    return is_the_program(word.text) &&
           (next.text == "@" || next.text.starts_with("--") || shell::Unknowns::any_in(next.text));
  });
  return program == command.arguments.end() ? std::span<const shell::Argument>()
                                            : std::span(program + 1, command.arguments.end());
}

constexpr LaunchSigns kSigns{
    .title = "prime-rl",
    .expected = "a TOML config, or a command such as `uv run rl @ rl.toml`",
    .is_in = is_the_program,
    .echoed = " rl @ ",
    .is_launch = [](const shell::Invocation& command) { return !arguments_of_rl(command).empty(); }};

/// A config may quote the command in a comment.
bool runs_the_program(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    return !trim(line).starts_with('#') &&
           mentions(trim(line), {" rl @", " rl \\", " rl --", " rl \"$", "^rl @", "^rl \\", "^rl --",
                                 "bin/rl ", "prime_rl.entrypoints.rl "});
  });
}

bool is_a_log(const Source& source) {
  const RunLog log = read_steps(source);
  return !log.steps.empty() || log.left_out > 0;
}

std::string key_of_flag(std::string_view flag) {
  std::string key(flag.substr(0, flag.find('=')));
  std::ranges::replace(key, '-', '_');
  return key;
}

/// Flags win over files wherever they stand, so they wait for `apply_flags`.
class CommandLine {
 public:
  CommandLine(Config& config, JobInput& input, const ImportOptions& options)
      : config_(config), input_(input), options_(options) {}

  void read(std::span<const CommandWord> words, const std::string& folder,
            const shell::Invocation& launch = {}) {
    const auto ends_values = [](const CommandWord& word) {
      return word.text == "@" || word.text.starts_with("--");
    };
    while (!words.empty()) {
      const CommandWord& word = words.front();
      const std::size_t taken = word.text != "@" && words.size() > 1 && words[1].text == "@" ? 1 : 0;
      std::size_t count = 1;
      if (shell::Unknowns::any_in(word.text.substr(0, word.text.find('=')))) {
        pass_over_unknown({word.text, word.position.line}, input_.settings, input_.notes);
      } else if (!ends_values(word)) {
        throw InvalidInput(
            word.position, "",
            fmt::format("expected `@ FILE` or a flag such as --seq-len, not {}", in_quotes(word.text)));
      } else if (words[taken].text == "@" && word.text.find('=') == std::string::npos) {
        if (words.size() < taken + 2) throw InvalidInput(word.position, "", "expected a file after @");
        merge_file(words[taken + 1], taken > 0 ? key_of_flag(word.text.substr(2)) : "", folder, launch);
        count = taken + 2;
      } else {
        if (word.text.find('=') == std::string::npos)
          count = std::find_if(words.begin() + 1, words.end(), ends_values) - words.begin();
        add_flag(word, words.subspan(1, count - 1));
      }
      words = words.subspan(count);
    }
  }

  void add_flag(const CommandWord& flag, std::span<const CommandWord> values) {
    std::string key = key_of_flag(flag.text.substr(2));
    if (std::ranges::count(key, '.') > kMostDots)
      throw InvalidInput(flag.position, "", "this key is nested too deeply");
    std::vector<std::string> texts;
    if (const std::size_t equals = flag.text.find('='); equals != std::string::npos)
      texts.push_back(flag.text.substr(equals + 1));
    for (const CommandWord& value : values) {
      // An unknown word after the first value could be more flags.
      if (!texts.empty() && input_.settings.unknowns().first_mark_in(value.text) == value.text) {
        pass_over_unknown({value.text, value.position.line}, input_.settings, input_.notes);
      } else {
        texts.push_back(value.text);
      }
    }
    const bool is_negated = texts.empty() && key.starts_with("no_");
    if (texts.empty()) texts.emplace_back(is_negated ? "false" : "true");
    flags_.emplace_back(
        key.substr(is_negated ? 3 : 0),
        CommandWord{texts.size() == 1 ? texts.front() : fmt::format("[{}]", fmt::join(texts, ", ")),
                    flag.position});
  }

  void apply_flags() {
    for (const auto& [key, value] : std::exchange(flags_, {})) {
      if ((value.text.starts_with('{') || value.text.starts_with("[{")) &&
          !shell::Unknowns::any_in(value.text)) {
        config_.merge(parse_yaml(decode_source("--" + key, value.text)), key);
      } else {
        config_.put(key, value.text, value.position);
      }
    }
  }

 private:
  static constexpr int kMostDots = 64;
  static constexpr std::size_t kMostMergedBytes = 4 * NamedFiles::kLargestFile;

  /// A script is usually run from its own folder, or from the one in which it is imported.
  void merge_file(const CommandWord& name, const std::string& key, const std::string& folder,
                  const shell::Invocation& launch) {
    std::shared_ptr<const Source> file = written_config(launch, name.text, input_.settings);
    if (!file && shell::Unknowns::any_in(name.text))
      throw input_.settings.unresolved("the file after @", name.text);
    NamedFiles& files = options_.consulted->files;
    if (!file) file = files.find(std::filesystem::path(folder) / name.text, name.position, 1);
    if (!file) file = files.open(name.text, name.position, 1);
    merged_bytes_ += file->text.size();
    if (merged_bytes_ > kMostMergedBytes)
      throw InvalidInput(name.position, "",
                         fmt::format("the files together pass the limit of {} MiB", kMostMergedBytes >> 20));
    config_.merge(parse_toml(file), key);
  }

  Config& config_;
  JobInput& input_;
  const ImportOptions& options_;
  std::vector<std::pair<std::string, CommandWord>> flags_;
  std::size_t merged_bytes_ = 0;
};

/// An exported word holds a flag and its value.
std::vector<CommandWord> given_words(std::span<const std::string> given, const std::string& origin) {
  std::vector<CommandWord> words;
  for (const std::string& word : given) {
    const Position position{decode_source(origin, word), 1, 1};
    const std::size_t space = word.starts_with("--") ? word.find_first_of(" =") : std::string::npos;
    words.push_back({word.substr(0, space), position});
    if (space != std::string::npos) words.push_back({word.substr(space + 1), position});
  }
  return words;
}

}  // namespace

JobInput read_input(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  JobInput input{.settings = Settings(source)};
  Config config;
  CommandLine command(config, input, options);
  std::span<const std::string> arguments = options.arguments;
  if (!source->name.ends_with(".toml") && (source->name.ends_with(".sh") || runs_the_program(source->text))) {
    const ScriptLaunch launch = find_launch(source, options, kSigns, input.settings);
    input.notes = launch.notes;
    arguments = launch.more_arguments;
    std::vector<CommandWord> words;
    for (const shell::Argument& word : arguments_of_rl(launch.command))
      words.push_back({word.text, position_of(word, source)});
    command.read(words, source->folder, launch.command);
  } else if (is_a_log(*source)) {
    throw InvalidInput(
        {source}, "",
        "a log of prime-rl does not hold its config; import the TOML file, and give this log to "
        "`sim calibrate`");
  } else {
    config.merge(parse_toml(source), "");
  }
  command.read(given_words(arguments, "an argument"), "");
  command.apply_flags();
  for (const auto& [name, value] : options.environment) {
    if (!names_a_key(name) && !config.has(name)) continue;
    config.put(key_of_flag(name), value, {decode_source("--env", fmt::format("{}={}", name, value)), 1, 1});
    options.consulted->variables.insert(name);
  }
  input.older_release = config.adopt_older_keys();
  command.read(given_words(options.appended, "the export"), "");
  command.apply_flags();
  if (!config.has("orchestrator") && !config.has("trainer"))
    throw InvalidInput({source}, "",
                       "expected the config of an RL job, which has [orchestrator] or [trainer]");
  config.add_to(input.settings);
  return input;
}

Likeness recognise(const std::shared_ptr<const Source>& source) {
  const std::string& text = source->text;
  if (mentions(text, {"\n[orchestrator", "^[orchestrator", "\n[[orchestrator.", "^[[orchestrator."}) ||
      runs_the_program(text) || is_a_log(*source))
    return Likeness::strong;
  return source->name.ends_with(".toml") && mentions(text, {"orchestrator", "[trainer", "[inference"})
             ? Likeness::some
             : Likeness::none;
}

}  // namespace sim::prime_rl
