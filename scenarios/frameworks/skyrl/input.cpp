#include "scenarios/frameworks/skyrl/input.h"

#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/skyrl/skyrl.h"
#include "sim/base/document/source.h"

namespace sim::skyrl {
namespace {

bool is_in_a_launch(std::string_view argument) {
  return mentions(argument, {"^trainer.placement.", "^trainer.policy",
                             "^trainer.strategy=", "^trainer.train_batch_size=", "train.entrypoints.main_"});
}

constexpr LaunchSigns kLaunchSigns{
    .title = "SkyRL",
    .expected = "a script that runs skyrl.train.entrypoints.main_base, or another module with its keys",
    .is_in = is_in_a_launch,
    .echoed = " trainer.policy"};

/// The module follows -m, unless Python runs a file.
auto entry_among(const shell::Arguments& words) {
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if ((word - 1)->text == "-m" || (word->text.ends_with(".py") && !is_override(word->text))) return word;
  }
  return words.end();
}

}  // namespace

bool Input::is_of_the_first_series() const { return mentions(entry, {"^skyrl_train."}); }

bool Input::has_a_plain_entry() const {
  return mentions(entry, {"train.entrypoints.main_base$", ".async.main_async$", ".main_fully_async$"});
}

bool Input::has_code_of_its_own() const {
  return !has_a_plain_entry() && !mentions(entry, {".algorithms.", "_dapo$"});
}

Trainer Input::trainer() {
  if (mentions(entry, {"main_sft", "main_generate", "entrypoints.serve", "fully_async_sim", "main_full_ctx"}))
    throw settings.error_at("", fmt::format("{} runs no RL job, so it is not imported", in_quotes(entry)));
  if (mentions(entry, {"fully_async"})) return Trainer::fully_async;
  if (mentions(entry, {"main_async"})) return Trainer::one_step_off;
  const bool is_enabled = settings.flag("trainer.fully_async.enabled", false);
  if (is_enabled && has_a_plain_entry())
    notes.push_back(fmt::format("trainer.fully_async.enabled is left out: {} trains in step", entry));
  return is_enabled && !has_a_plain_entry() ? Trainer::fully_async : Trainer::synchronous;
}

Input read_input(const std::shared_ptr<const Source>& source, const ImportOptions& options) {
  Input input{Settings(source)};
  ScriptLaunch launch = find_launch(source, options, kLaunchSigns, input.settings);
  input.notes = std::move(launch.notes);
  const shell::Arguments& words = launch.command.arguments;
  const auto entry = entry_among(words);
  if (entry == words.end())
    throw InvalidInput(position_of(words.front(), source), "",
                       "this passes SkyRL's keys to no Python module; import the script that runs one");
  input.entry = input.settings.unknowns().as_written(entry->text);
  if (shell::Unknowns::any_in(entry->text.substr(entry->text.rfind('/') + 1)))
    throw input.settings.unresolved("which module is launched", entry->text);
  add_allocator_options(launch.command, source, input.settings);
  for (auto word = entry + 1; word != words.end(); ++word) {
    const std::string& text = word->text;
    if (is_override(text)) {
      input.settings.apply_override(text, position_of(*word, source));
      if (text.starts_with('+')) input.added_keys.emplace_back(key_of_override(text));
    } else if (text.starts_with("--") || (word - 1)->text.starts_with("--")) {
      if (mentions(text, {"^--config"}))
        throw InvalidInput(position_of(*word, source), "",
                           "this builds on a Hydra config of its own, which is not read; give its keys here");
      if (text.starts_with("--"))
        input.notes.push_back(fmt::format("{} is a flag of the entry module's own, and is left out",
                                          input.settings.unknowns().as_written(text)));
    } else if (shell::Unknowns::any_in(text)) {
      pass_over_unknown(*word, input.settings, input.notes);
    } else if (!trim(text).empty()) {
      throw InvalidInput(position_of(*word, source), "",
                         fmt::format("expected key=value, not {}", in_quotes(text)));
    }
  }
  apply_given_overrides(input.settings, launch.more_arguments, options);
  return input;
}

Likeness recognise(const std::shared_ptr<const Source>& source) {
  if (mentions(source->text, {"skyrl.train.", "skyrl_train.", "trainer.placement.", "trainer.policy.model."}))
    return Likeness::strong;
  return mentions(source->text, {"trainer.algorithm.", "generator.inference_engine."}) ? Likeness::some
                                                                                       : Likeness::none;
}

}  // namespace sim::skyrl
