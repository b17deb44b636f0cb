#include "scenarios/frameworks/openrlhf/input.h"

#include "scenarios/frameworks/common/flags.h"
#include "scenarios/frameworks/common/script_launch.h"
#include "scenarios/frameworks/openrlhf/openrlhf.h"
#include "sim/base/document/source.h"

namespace sim::openrlhf {
namespace {

bool is_an_entry(std::string_view argument) {
  return mentions(argument, {"^openrlhf.cli.train_", "train_ppo_ray.py$"}) && !mentions(argument, {" "});
}

constexpr LaunchSigns kLaunchSigns{.title = "OpenRLHF",
                                   .expected = "a script that runs openrlhf.cli.train_ppo_ray",
                                   .is_in = is_an_entry,
                                   .echoed = " openrlhf.cli.train_"};

}  // namespace

Settings read_flags(const std::shared_ptr<const Source>& source, const ImportOptions& options,
                    std::vector<std::string>& notes) {
  Settings settings(source);
  ScriptLaunch launch = find_launch(source, options, kLaunchSigns, settings);
  notes = std::move(launch.notes);
  const shell::Arguments& words = launch.command.arguments;
  const auto entry = std::ranges::find_if(words, is_an_entry, &shell::Argument::text);
  if (!mentions(entry->text, {"train_ppo_ray"}))
    throw InvalidInput(position_of(*entry, source), "",
                       fmt::format("{} is not imported; only openrlhf.cli.train_ppo_ray is",
                                   in_quotes(settings.unknowns().as_written(entry->text))));
  add_allocator_options(launch.command, source, settings);
  add_flags(settings, std::span(entry + 1, words.end()), source, notes);
  apply_given_flags(settings, launch.more_arguments, options);
  return settings;
}

Likeness recognise(const std::shared_ptr<const Source>& source) {
  return mentions(source->text, {"openrlhf.cli.", "train_ppo_ray.py"}) ? Likeness::strong : Likeness::none;
}

}  // namespace sim::openrlhf
