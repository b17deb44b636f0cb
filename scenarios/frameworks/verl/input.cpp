#include "scenarios/frameworks/verl/input.h"

#include "scenarios/frameworks/common/console_text.h"
#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/verl/verl.h"
#include "sim/base/document/source.h"

namespace sim::verl {
namespace {

bool names_verl(std::string_view argument) {
  return mentions(argument, {"^actor_rollout_ref.", "+actor_rollout_ref.", "^verl.trainer.", "/verl/trainer/",
                             "main_ppo.py$", ".main_ppo$", ".main_dapo$"});
}

constexpr LaunchSigns kLaunch{
    .title = "verl",
    .expected = "a script that runs verl.trainer.main_ppo, a list of overrides, a YAML config, or a log",
    .is_in = names_verl,
    .echoed = " actor_rollout_ref."};

class InputReader {
 public:
  InputReader(const std::shared_ptr<const Source>& source, const ImportOptions& options)
      : source_(source),
        text_(source->text),
        arguments_(options.arguments),
        options_(options),
        input_{Settings(source)} {}

  Input read() {
    constexpr std::string_view kCrash = "Error executing job with overrides:";
    const std::string_view first = first_line();
    const std::size_t printed = text_.find("{'actor_rollout_ref': {");
    if (printed != std::string_view::npos) {
      input_.settings.add_tree(parse_printed_value(source_, printed));
      input_.has_every_default = true;
    } else if (const std::size_t crash = text_.find(kCrash);
               crash != std::string_view::npos ||
               (first.starts_with('[') && !first.starts_with("[ ") && !first.starts_with("[["))) {
      add_overrides(parse_printed_value(
          source_, crash != std::string_view::npos ? crash + kCrash.size() : first.data() - text_.data()));
    } else if (first.starts_with("- ") || first.starts_with('{') || text_.starts_with("actor_rollout_ref:") ||
               text_.find("\nactor_rollout_ref:") != std::string_view::npos) {
      read_yaml();
    } else {
      read_shell(first);
    }
    apply_given_overrides(input_.settings, arguments_, options_);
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

  void add_overrides(const Node& list) {
    if (!list.is_list())
      throw InvalidInput(list.position, "", "expected a list of overrides, such as ['trainer.nnodes=2']");
    for (const Node& item : list.items) {
      if (!is_override(item.scalar))
        throw InvalidInput(item.position, "",
                           fmt::format("expected key=value, not {}", in_quotes(item.scalar)));
      input_.settings.apply_override(item.scalar, item.position);
    }
  }

  void add_config_name(const std::string& name, const Position& position) {
    if (!mentions(name, {"ppo_trainer", "ppo_megatron_trainer", "dapo_trainer", "dapo_megatron_trainer",
                         "sft_trainer_engine", "^_self_$"}))
      throw InvalidInput(position, "",
                         fmt::format("this builds on the config {}, which is not known; import the config "
                                     "that verl prints at start-up",
                                     in_quotes(name)));
    input_.entry += ' ' + name;
  }

  void read_yaml() {
    Node document = parse_yaml(source_);
    if (document.is_list()) return add_overrides(document);
    if (const Node* defaults = document.find("defaults")) {
      for (const Node& base : defaults->items) {
        if (base.is_scalar()) add_config_name(base.scalar, base.position);
        if (const Node* engine = base.find("model_engine") != nullptr ? base.find("model_engine")
                                                                      : base.find("override model_engine"))
          input_.settings.add_tree(*engine, "model_engine");
      }
    }
    document.erase("defaults");
    input_.settings.add_tree(document);
  }

  /// A list of overrides is read as the words of an array, and a log by the launch that `set -x` echoed.
  void read_shell(std::string_view first) {
    const std::string_view key = first.substr(0, first.find('='));
    const bool is_list =
        is_override(first.substr(first.starts_with('\'') || first.starts_with('"') ? 1 : 0)) &&
        key.find('.') != std::string_view::npos;
    ScriptLaunch launch =
        find_launch(source_, options_, kLaunch, input_.settings,
                    is_list ? fmt::format("o=({}\n); verl.trainer.main_ppo \"${{o[@]}}\"", text_) : "");
    arguments_ = launch.more_arguments;
    input_.notes = std::move(launch.notes);
    add_allocator_options(launch.command, source_, input_.settings);
    add_arguments(launch.command.arguments);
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
                                     {source_, words[i].line, 1});
    }
  }

  void add_arguments(const shell::Arguments& arguments) {
    const auto is_entry = [](const shell::Argument& one) {
      return mentions(one.text, {"verl.", "verl/", "recipe.", "main"}) && !is_override(one.text);
    };
    const auto first_override =
        std::find_if(arguments.begin(), arguments.end(), [](const shell::Argument& one) {
          return is_override(one.text) && one.text.find('.') < one.text.find('=');
        });
    const auto entry = std::find_if(std::make_reverse_iterator(first_override), arguments.rend(), is_entry);
    if (entry != arguments.rend()) input_.entry = entry->text;
    if (input_.is_supervised()) add_torchrun_sizes({arguments.begin(), entry.base()});
    for (auto argument = entry != arguments.rend() ? entry.base() : first_override;
         argument != arguments.end(); ++argument) {
      const std::string& text = argument->text;
      const Position position = position_of(*argument, source_);
      if (is_override(text)) {
        input_.settings.apply_override(text, position);
      } else if (shell::Unknowns::any_in(text) && !text.starts_with("--")) {
        pass_over_unknown(*argument, input_.settings, input_.notes);
      } else if (text.starts_with("--config-") || text == "-cn" || text == "-cp") {
        const bool is_joined = text.find('=') != std::string::npos || argument + 1 == arguments.end();
        const std::string value = is_joined ? text.substr(text.find('=') + 1) : (++argument)->text;
        if (!text.starts_with("--config-name") && text != "-cn") continue;
        if (shell::Unknowns::any_in(value)) throw input_.settings.unresolved("the config's name", value);
        add_config_name(value, position);
      } else if (!trim(text).empty()) {
        throw InvalidInput(position, "",
                           fmt::format("expected key=value, not {}",
                                       in_quotes(input_.settings.unknowns().as_written(text))));
      }
    }
  }

  std::shared_ptr<const Source> source_;
  std::string_view text_;
  std::span<const std::string> arguments_;  ///< Empty once a script has taken them.
  const ImportOptions& options_;
  Input input_;
};

}  // namespace

Likeness recognise(const std::shared_ptr<const Source>& source) {
  return mentions(source->text, {"actor_rollout_ref", "verl.trainer."}) ? Likeness::strong : Likeness::none;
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

}  // namespace sim::verl
