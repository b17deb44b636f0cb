#include "scenarios/frameworks/verl/input.h"

#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/other_schemas.h"
#include "scenarios/frameworks/verl/hydra_config.h"
#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/document/source.h"

namespace sim::verl {
namespace {

constexpr std::string_view kPrintedConfig = "{'actor_rollout_ref': {";
constexpr std::string_view kCrash = "Error executing job with overrides:";

bool names_verl(std::string_view argument) {
  return mentions(argument, {"^actor_rollout_ref.", "+actor_rollout_ref.", "^verl.trainer.", "/verl/trainer/",
                             "main_ppo.py$", ".main_ppo$", ".main_dapo$"});
}

constexpr LaunchSigns kLaunch{
    .title = "verl",
    .expected = "a script that runs verl.trainer.main_ppo, a list of overrides, a YAML config, or a log",
    .is_in = names_verl,
    .echoed = " actor_rollout_ref."};

/// verl hands an engine's arguments to vLLM's own parser, to which a hyphen is an underscore.
std::string with_underscores_for_vllm(std::string word) {
  const std::size_t equals = std::min(word.find('='), word.size());
  for (std::size_t i = word.find(".engine_kwargs.vllm."); i < equals; ++i) {
    if (word[i] == '-') word[i] = '_';
  }
  return word;
}

/// Gives the launch that a log holds as a command, on the line where it stands. That is one that `set -x` or
/// `ray job submit` echoed, or else the script that someone pasted above the output. It is empty if there is
/// none.
std::string command_in_log(std::string_view log) {
  constexpr std::string_view kSubmitted = "Running entrypoint for job ";
  const std::vector<std::string_view> lines = split(log, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::size_t submitted = lines[i].find(kSubmitted);
    const std::size_t start = lines[i].starts_with('+') ? lines[i].find_first_not_of('+')
                              : submitted != std::string_view::npos
                                  ? lines[i].find(' ', submitted + kSubmitted.size())
                                  : std::string_view::npos;
    if (start != std::string_view::npos && lines[i].substr(start).starts_with(' ') &&
        lines[i].find(kLaunch.echoed) != std::string_view::npos)
      return std::string(i, '\n') + std::string(lines[i].substr(start));
  }
  std::string script;
  bool has_launch = false;
  bool goes_on = true;
  for (const std::string_view line : lines) {
    const std::string_view text = trim(line);
    // An override after the launch's end stays, so that its lost backslash is reported.
    const bool is_setting = is_override(text) && text.find('.') < text.find('=');
    if (!goes_on && !text.empty() && !text.starts_with('#') && !is_setting) break;
    if (line.find("pid=") != std::string_view::npos || line.find(kCrash) != std::string_view::npos ||
        line.find(kPrintedConfig) != std::string_view::npos || script.size() > NamedFiles::kLargestFile)
      break;
    script += fmt::format("{}\n", text.starts_with("```") ? "" : line);
    has_launch |= !text.starts_with('#') && mentions(text, {"python", "torchrun"}) &&
                  mentions(text, {" -m ", "main_ppo"}) && mentions(text, {"verl", "recipe"});

    if (has_launch && !text.empty() && !text.starts_with('#')) goes_on = text.ends_with('\\');
  }
  return has_launch ? script : "";
}

class InputReader {
 public:
  InputReader(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : source_(source),
        text_(source->text),
        arguments_(options.arguments),
        options_(options),
        input_{.source = source, .is_of_export = !options.appended.empty()} {}

  Input read() {
    const std::string_view first = first_line();
    input_.has_run = has_a_step(text_);
    input_.is_a_log = input_.has_run || mentions(text_, {kPrintedConfig, kCrash});
    if (input_.is_a_log) {
      read_log_text();
    } else if (first.starts_with('[') && !first.starts_with("[ ") && !first.starts_with("[[") &&
               text_.find("\n+ ") == std::string_view::npos) {
      add_overrides(parse_printed_value(source_, first.data() - text_.data()));
    } else if (first.starts_with("- ") || first.starts_with('{') ||
               (!is_plainly_a_script(*source_) &&
                mentions(text_,
                         {"^actor_rollout_ref:", "\nactor_rollout_ref:", "^defaults:", "\ndefaults:"}))) {
      read_yaml();
    } else {
      // A list of overrides is read as the words of an array.
      const bool is_list =
          is_override(first.substr(first.starts_with('\'') || first.starts_with('"') ? 1 : 0)) &&
          first.find('.') < first.find('=');
      read_command(is_list ? fmt::format("o=({}\n); verl.trainer.main_ppo \"${{o[@]}}\"", text_) : "");
    }
    add_what_the_user_gave();
    return std::move(input_);
  }

 private:
  /// That is neither blank nor a comment.
  std::string_view first_line() const {
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (!trim(line).empty() && !trim(line).starts_with('#') && trim(line) != "---") return trim(line);
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    throw InvalidInput({source_}, "", "the file is empty");
  }

  void read_log_text() {
    const std::string command = command_in_log(text_);
    const std::size_t crash = text_.find(kCrash);
    if (const std::size_t printed = text_.find(kPrintedConfig); printed != std::string_view::npos) {
      try {
        input_.settings.add_tree(parse_printed_value(source_, printed));
        input_.has_every_default = true;
        return;
      } catch (const InvalidInput& damage) {
        if (command.empty() && crash == std::string_view::npos) throw;
        input_.notes.push_back(
            fmt::format("the printed config is damaged at line {}, so the launch is read in its place",
                        damage.errors().front().position.line));
      }
    }
    if (!command.empty()) return read_command(command);
    if (crash == std::string_view::npos)
      throw InvalidInput(
          {source_}, "",
          "this log has neither the config that verl prints at start-up nor its launch; give the "
          "log from its first line, or import the launch script");
    add_overrides(parse_printed_value(source_, crash + kCrash.size()));
  }

  void note_key(std::string_view word) {
    using enum GivenKey::Needs;
    input_.given.push_back({std::string(key_of_override(word)),
                            word.starts_with("++") ? nothing : (word.starts_with('+') ? absence : presence)});
  }

  void add_override(const std::string& written, const Position& position) {
    const std::string word = with_underscores_for_vllm(written);
    note_key(word);
    input_.settings.apply_override(word, position);
  }

  void add_what_the_user_gave() {
    std::vector<std::string> words;
    for (const std::string& argument : arguments_)
      note_key(words.emplace_back(with_underscores_for_vllm(argument)));
    for (const auto& [name, value] : options_.environment) {
      if (names_a_key(name)) input_.given.push_back({name, GivenKey::Needs::nothing});
    }
    apply_given_overrides(input_.settings, words, options_);
  }

  void add_overrides(const Node& list) {
    if (!list.is_list())
      throw InvalidInput(list.position, "", "expected a list of overrides, such as ['trainer.nnodes=2']");
    for (const Node& item : list.items) {
      if (!is_override(item.scalar))
        throw InvalidInput(item.position, "",
                           fmt::format("expected key=value, not {}", in_quotes(item.scalar)));
      add_override(item.scalar, item.position);
    }
  }

  void read_yaml() {
    const Node document = parse_yaml(source_);
    document.is_list() ? add_overrides(document) : add_config(input_, document, options_.consulted->files);
  }

  /// The source is the script, unless `command` is given.
  void read_command(const std::string& command) {
    ScriptLaunch launch = find_launch(source_, options_, kLaunch, input_.settings, command);
    // EasyR1's package is called verl too, and its launch may stand in a file that this one runs.
    const auto words = decode_source(
        source_->name, input_.settings.unknowns().as_written(shell::joined(launch.command.arguments)));
    if (recognise(words) != Likeness::strong) refuse_other_schema(words);
    arguments_ = launch.more_arguments;
    std::ranges::move(launch.notes, std::back_inserter(input_.notes));
    add_arguments(launch.command.arguments);
    add_allocator_options(launch.command, source_, input_.settings);
  }

  /// Supervised training gets its devices from the launcher, and not from its config.
  void add_torchrun_sizes(std::span<const shell::Argument> words) {
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      const std::size_t equals = words[i].text.find('=');
      std::string flag = words[i].text.substr(0, equals);
      std::replace(flag.begin(), flag.end(), '-', '_');
      if (flag != "__nnodes" && flag != "__nproc_per_node") continue;
      const std::string value =
          equals != std::string::npos ? words[i].text.substr(equals + 1) : words[i + 1].text;
      input_.settings.apply_override(fmt::format("torchrun.{}={}", flag.substr(2), value),
                                     position_of(words[i], source_));
    }
  }

  void add_arguments(const shell::Arguments& arguments) {
    const auto ends_the_program = [](const shell::Argument& one) {
      return (is_override(one.text) && one.text.find('.') < one.text.find('=')) ||
             mentions(one.text,
                      {"^--config-path", "^--config-name", "^--config-dir", "^-cn$", "^-cp$", "^-cd$"});
    };
    const auto is_entry = [](const shell::Argument& one) {
      return mentions(one.text, {"verl.", "verl/", "recipe.", "main", ".py$"}) && !is_override(one.text);
    };
    const auto first_setting = std::ranges::find_if(arguments, ends_the_program);
    const auto entry = std::find_if(std::make_reverse_iterator(first_setting), arguments.rend(), is_entry);
    if (entry != arguments.rend()) input_.entry = entry->text;
    if (input_.is_supervised()) add_torchrun_sizes({arguments.begin(), entry.base()});
    ConfigChoice choice{.program = input_.entry, .position = position_of(arguments.front(), source_)};
    std::vector<const shell::Argument*> overrides;
    for (auto argument = entry != arguments.rend() ? entry.base() : first_setting;
         argument != arguments.end(); ++argument) {
      const std::string& text = argument->text;
      const Position position = position_of(*argument, source_);
      if (is_override(text)) {
        overrides.push_back(&*argument);
        if (key_of_override(text) == "hydra.searchpath") choice.search_path = text.substr(text.find('=') + 1);
      } else if (shell::Unknowns::any_in(text) && !text.starts_with("--")) {
        pass_over_unknown(*argument, input_.settings, input_.notes);
      } else if (text.starts_with("--config-") || text == "-cn" || text == "-cp" || text == "-cd") {
        const bool is_joined = text.find('=') != std::string::npos || argument + 1 == arguments.end();
        const std::string value = is_joined ? text.substr(text.find('=') + 1) : (++argument)->text;
        const bool is_name = mentions(text, {"^--config-name", "^-cn"});
        (is_name ? choice.name
                 : (mentions(text, {"^--config-dir", "^-cd"}) ? choice.more_folder : choice.folder)) = value;
        if (is_name) choice.position = position;
      } else if (!trim(text).empty()) {
        throw InvalidInput(position, "",
                           fmt::format("expected key=value, not {}",
                                       in_quotes(input_.settings.unknowns().as_written(text))));
      }
    }
    add_chosen_config(input_, choice, options_.consulted->files);
    for (const shell::Argument* word : overrides) add_override(word->text, position_of(*word, source_));
  }

  std::shared_ptr<const Source> source_;
  std::string_view text_;
  std::span<const std::string> arguments_;  ///< Empty once a script has taken them.
  const ImportOptions& options_;
  Input input_;
};

}  // namespace

/// Other frameworks name verl in comments, and EasyR1's package is called verl too.
Likeness recognise(const std::shared_ptr<const Source>& source) {
  Likeness likeness = Likeness::none;
  for (std::string_view line : split(source->text, '\n')) {
    // Another framework's config may cite verl's keys in a comment.
    line = line.substr(0, line.find(" # "));
    if (trim(line).starts_with('#')) continue;
    if (mentions(line, {"actor_rollout_ref", "verl.trainer.main_ppo", "sft_trainer", "verl.experimental."}) &&
        mentions(line, {"actor_rollout_ref", "verl."}))
      return Likeness::strong;
    if (mentions(line,
                 {"verl.trainer.", "- ppo_trainer$", "- ppo_megatron_trainer$", "timing_s/update_actor:"}))
      likeness = Likeness::some;
  }
  return likeness;
}

Input read_any_form(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  return InputReader(source, options).read();
}

bool trains_on_megatron(Input& input) {
  Settings& s = input.settings;
  const std::string strategy = "actor_rollout_ref.actor.strategy";
  if (s.text("model_engine") == "megatron" ||
      s.text(strategy, mentions(input.entry, {"megatron"}) ? "megatron" : "") == "megatron")
    return true;
  // A crash log's overrides do not say which config they were given to.
  return input.entry.empty() && !s.has(strategy) && s.has("actor_rollout_ref.actor.megatron");
}

bool trains_on_veomni(Input& input) {
  return input.settings.text("model_engine") == "veomni" ||
         input.settings.text("actor_rollout_ref.actor.strategy") == "veomni";
}

}  // namespace sim::verl
