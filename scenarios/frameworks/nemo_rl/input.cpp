// See examples/run_grpo.py, utils/config.py and, for a launch through Slurm, ray.sub.
#include "scenarios/frameworks/nemo_rl/input.h"

#include "scenarios/frameworks/common/draft.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/inheritance.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/nemo_rl/nemo_rl.h"
#include "scenarios/frameworks/nemo_rl/printed_config.h"
#include "scenarios/frameworks/nemo_rl/usual_configs.h"

namespace sim::nemo_rl {
namespace {

namespace fs = std::filesystem;

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_a_program(std::string_view argument) {
  const std::string_view name = file_name_of(argument);
  return mentions(name, {"^run_grpo", "^run_vlm_grpo", "^run_ppo"}) && name.ends_with(".py");
}

bool is_the_slurm_script(std::string_view argument) { return file_name_of(argument) == "ray.sub"; }

constexpr LaunchSigns kLaunch{
    .title = "NeMo RL",
    .expected = "a YAML config, a script that runs run_grpo.py, run_vlm_grpo.py or run_ppo.py, or a log",
    .is_in =
        [](std::string_view argument) { return is_a_program(argument) || is_the_slurm_script(argument); },
    .echoed = "examples/run_"};

/// Says whether a line of the text starts with that key of YAML.
bool has_section(std::string_view text, std::string_view key) {
  const std::string line = fmt::format("\n{}:", key);
  return text.starts_with(std::string_view(line).substr(1)) || text.find(line) != std::string_view::npos;
}

bool is_a_config(std::string_view text) {
  return trim(text).starts_with('{') ||
         std::ranges::any_of(std::array{"defaults", "policy", "grpo", "ppo", "cluster"},
                             [&](std::string_view key) { return has_section(text, key); });
}

class InputReader {
 public:
  InputReader(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : source_(source), options_(options), arguments_(options.arguments), input_{Settings(source)} {}

  Input read() {
    if (const std::optional<Node> printed = find_printed_config(source_)) {
      input_.is_a_log = true;
      add_whole(*printed);
    } else if (!is_plainly_a_script(*source_) && is_a_config(source_->text)) {
      add_whole(read_with_parents(source_, options_.consulted->files));
    } else {
      read_script();
    }
    for (const std::string& argument : arguments_) check_key_of(argument);
    apply_given_overrides(input_.settings, arguments_, options_);
    input_.settings.expand_references_to_maps();
    variables_.insert(options_.environment.begin(), options_.environment.end());
    input_.settings.use_environment(variables_, options_.consulted->variables);
    input_.skips_tp_check = variables_.contains(std::string(kSkipsTpCheck));
    options_.consulted->variables.emplace(kSkipsTpCheck);
    return std::move(input_);
  }

 private:
  void add_whole(const Node& config) {
    input_.settings.add_tree(config);
    input_.is_whole = true;
    config_ = config;
  }

  /// The config is closed, so Hydra stops at a new key unless it has a +.
  void check_key_of(std::string_view word) {
    const std::string_view key = key_of_override(word);
    if (word.starts_with('+')) added_.emplace_back(key);
    const auto holds_the_key = [&](const std::string& added) {
      return key == added || key.starts_with(added + '.');
    };
    if (!input_.is_whole || !is_override(word) || std::ranges::any_of(added_, holds_the_key)) return;
    const Node* node = &config_;
    for (const std::string_view name : split(key, '.')) {
      if (node != nullptr && !node->is_scalar() && !node->is_list()) node = node->find(name);
    }
    if (node == nullptr && !input_.settings.has(key)) input_.strangers.emplace_back(key);
  }

  shell::Invocation find_command() {
    ScriptLaunch launch = find_launch(source_, options_, kLaunch, input_.settings);
    arguments_ = launch.more_arguments;
    input_.notes = launch.notes;
    variables_ = launch.command.environment;
    add_allocator_options(launch.command, source_, input_.settings);
    if (std::ranges::any_of(launch.command.arguments, is_a_program, &shell::Argument::text))
      return launch.command;
    // The Slurm script runs this variable in the cluster.
    const std::string command = input_.settings.unknowns().as_written(variables_["COMMAND"]);
    if (trim(command).empty())
      throw InvalidInput(position_of(launch.command.arguments.front(), source_), "",
                         "ray.sub is given no COMMAND, so it launches no job");
    ImportOptions inner = options_;
    inner.arguments = {};
    shell::Invocation program = find_launch(source_, inner, kLaunch, input_.settings, command).command;
    for (shell::Argument& argument : program.arguments) argument.line = launch.command.arguments.front().line;
    // The marks of the script's unknowns mean nothing in the command's.
    std::erase_if(variables_, [](const auto& one) { return shell::Unknowns::any_in(one.second); });
    for (const auto& [name, value] : program.environment) variables_[name] = value;
    add_allocator_options(program, source_, input_.settings);
    return program;
  }

  void read_script() {
    const shell::Invocation command = find_command();
    const auto program = std::ranges::find_if(command.arguments, is_a_program, &shell::Argument::text);
    if (program == command.arguments.end())
      throw InvalidInput({source_}, "",
                         fmt::format("nothing here launches NeMo RL; expected {}", kLaunch.expected));
    std::optional<shell::Argument> config;
    std::vector<shell::Argument> overrides;
    for (auto word = program + 1; word != command.arguments.end(); ++word) {
      if (constexpr std::string_view kJoined = "--config="; word->text.starts_with(kJoined)) {
        config = *word;
        config->text.erase(0, kJoined.size());
      } else if (word->text == "--config" && word + 1 != command.arguments.end()) {
        config = *++word;
      } else {
        overrides.push_back(*word);
      }
    }
    if (config) {
      const auto written = written_config(command, config->text, input_.settings);
      add_whole(read_with_parents(written ? written : open_config(*config), options_.consulted->files));
    } else if (!add_usual_config(file_name_of(program->text), position_of(*program, source_),
                                 input_.settings)) {
      throw InvalidInput(position_of(*program, source_), "",
                         "this program's usual config is not known; add --config FILE to the launch");
    }
    for (const shell::Argument& word : overrides) add_override(word);
  }

  void add_override(const shell::Argument& word) {
    if (is_override(word.text)) {
      check_key_of(word.text);
      input_.settings.apply_override(word.text, position_of(word, source_));
    } else if (shell::Unknowns::any_in(word.text)) {
      pass_over_unknown(word, input_.settings, input_.notes);
    } else if (!trim(word.text).empty()) {
      throw InvalidInput(position_of(word, source_), "",
                         fmt::format("expected key=value, not {}", in_quotes(word.text)));
    }
  }

  /// A script is run from the root of its repository, which is its own folder or one above it.
  std::shared_ptr<const Source> open_config(const shell::Argument& path) {
    if (shell::Unknowns::any_in(path.text)) throw input_.settings.unresolved("the config's path", path.text);
    NamedFiles& files = options_.consulted->files;
    const Position position = position_of(path, source_);
    for (fs::path folder = fs::absolute(fs::path(source_->folder) / ".").lexically_normal();
         folder.has_relative_path(); folder = folder.parent_path()) {
      if (auto found = files.find(folder / path.text, position, 1)) return found;
    }
    return files.open(fs::path(source_->folder) / path.text, position, 1);
  }

  std::shared_ptr<const Source> source_;
  const ImportOptions& options_;
  std::span<const std::string> arguments_;  ///< It is empty once a script has taken them.
  std::map<std::string, std::string> variables_;
  Node config_;
  std::vector<std::string> added_;  ///< These keys came with a +.
  Input input_;
};

}  // namespace

Input read_any_form(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return InputReader(source, options).read();
}

Likeness recognise(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  if (mentions(text, {"num_generations_per_prompt", "dtensor_cfg", "megatron_cfg", "vllm_cfg", "run_grpo.py",
                      "run_vlm_grpo.py", "examples/run_grpo_", "run_grpo_nemo_gym.py", "examples/run_ppo.py",
                      "policy_and_reference_logprobs"}))
    return Likeness::strong;
  if (!has_section(text, "defaults")) return Likeness::none;
  // A recipe may change so little that only its parents tell.
  try {
    NamedFiles files;
    return read_with_parents(source, files).find("policy") != nullptr ? Likeness::strong : Likeness::none;
  } catch (const InvalidInput&) {
    return has_section(text, "policy") || has_section(text, "grpo") || mentions(text, {"grpo_math_"})
               ? Likeness::some
               : Likeness::none;
  }
}

}  // namespace sim::nemo_rl
