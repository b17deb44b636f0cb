#include "scenarios/frameworks/common/shell/variable_commands.h"

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/utilities.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

using Words = std::span<const Argument>;

void unset_variable(Context& context, const std::string& name) {
  std::vector<Scope>& scopes = context.state.scopes;
  const auto function = std::find_if(scopes.rbegin(), scopes.rend(), std::mem_fn(&Scope::is_function));
  const auto owner = std::find_if(scopes.rbegin(), scopes.rend(),
                                  [&](const Scope& scope) { return scope.variables.contains(name); });
  Variable& variable = context.slot(name);
  if (variable.attributes.is_readonly) return;
  // A caller's local variable goes altogether, and what it hid shows again.
  if (owner != scopes.rend() && owner + 1 != scopes.rend() && owner != function && !variable.may_be_outer) {
    owner->variables.erase(name);
  } else {
    variable = {.may_be_outer = variable.may_be_outer, .opaque = variable.opaque};
  }
}

Truth run_unset(Context& context, Words operands) {
  bool are_functions = false;
  for (const Argument& operand : operands) {
    const std::string& name = operand.text;
    are_functions |= name == "-f";
    if (name == "-n") context.fail("unset -n is not interpreted");
    if (are_functions || (context.find(name) == nullptr && context.state.functions.contains(name))) {
      context.state.functions.erase(name);
    } else if (is_name(name)) {
      unset_variable(context, name);
    } else {
      assign_to(context, name, {});
    }
  }
  return {};
}

void set_option(Context& context, std::string_view name, bool is_on) {
  Options& options = context.state.options;
  if (name == "f" || name == "noglob") options.expands_globs = !is_on;
  if (name == "B" || name == "braceexpand") options.expands_braces = is_on;
  if (name == "a" || name == "allexport") options.exports_all = is_on;
  if (name == "pipefail") options.has_pipefail = is_on;
  if (is_on && (name == "k" || name == "keyword" || name == "n" || name == "noexec" || name == "posix"))
    context.fail(fmt::format("the option {} is not interpreted; take it out", name));
}

Truth run_set(Context& context, Words operands) {
  bool ends_options = false;
  while (!ends_options && !operands.empty() && operands.front().text.find_first_of("+-") == 0) {
    const std::string& word = operands.front().text;
    operands = operands.subspan(1);
    ends_options = word == "--" || (word == "-" && !operands.empty());
    for (const char& letter : std::string_view(word).substr(1)) {
      const bool is_named = letter == 'o' && !operands.empty();
      set_option(context, is_named ? operands.front().text : std::string(1, letter), word.front() == '-');
      if (is_named) operands = operands.subspan(1);
    }
  }
  if (!ends_options && operands.empty()) return {};
  context.assign_list(kPositional, {operands.begin(), operands.end()});
  context.slot(kPositional).is_inherited = false;
  return {};
}

void refuse_aliases(const Context& context) {
  if (context.state.options.expands_aliases && context.state.options.has_an_alias)
    context.fail("aliases are not interpreted; write functions in their place, or take out expand_aliases");
}

Truth run_shopt(Context& context, Words operands) {
  Options& options = context.state.options;
  std::string letters;
  for (const Argument& operand : operands) {
    const std::string& name = operand.text;
    if (name.starts_with('-')) letters += name;
    if (name.starts_with('-') || letters.find_first_of("su") == std::string::npos) continue;
    const bool is_on = letters.find('s') != std::string::npos;
    if (letters.find('o') != std::string::npos) set_option(context, name, is_on);
    if (name == "nullglob") options.drops_unmatched_globs = is_on;
    if (name == "nocasematch") options.ignores_case = is_on;
    if (name == "expand_aliases") options.expands_aliases = is_on;
    if (is_on && (name == "lastpipe" || name == "xpg_echo" || name.starts_with("localvar_")))
      context.fail(fmt::format("the option {} is not interpreted; take it out", name));
  }
  refuse_aliases(context);
  return {.doubt = context.mark("whether shopt succeeds")};
}

Truth run_alias(Context& context, Words operands) {
  context.state.options.has_an_alias |= joined(operands).find('=') != std::string::npos;
  refuse_aliases(context);
  return {.doubt = context.mark("whether alias succeeds")};
}

/// With -p, it sets or unsets a variable.
Truth run_wait(Context& context, Words operands) {
  const std::string doubt = context.mark("wait");
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::string& word = operands[i].text;
    const std::size_t option = word.starts_with('-') ? word.find('p') : std::string::npos;
    if (option == std::string::npos) continue;
    const bool is_apart = option + 1 == word.size() && i + 1 < operands.size();
    const std::string name = is_apart ? operands[++i].text : word.substr(option + 1);
    is_name(name) ? context.forget(name, doubt) : assign_to(context, name, {});
  }
  return {.doubt = context.mark("whether wait succeeds")};
}

Truth run_shift(Context& context, Words operands) {
  Arguments& positional = context.slot(kPositional).values;
  context.spend(positional.size());
  const std::optional<std::int64_t> count = operands.empty() ? 1 : integer_in(joined(operands));
  if (count && *count < 0) return {false};
  const Words passed = Words(positional).first(std::min(count.value_or(0), std::ssize(positional)));
  if (!count || first_uncounted(passed) != nullptr) {
    const std::string doubt = context.mark_like(joined(operands) + joined(passed));
    if (!positional.empty()) context.forget(kPositional, doubt);
    return {.doubt = doubt};
  }
  if (*count > std::ssize(positional)) return {false};
  positional.erase(positional.begin(), positional.begin() + *count);
  return {};
}

/// Only the case without any option to parse is interpreted.
Truth run_getopts(Context& context, Words operands) {
  if (operands.size() < 2) return {false};
  const Arguments given = operands.size() > 2 ? Arguments(operands.begin() + 2, operands.end())
                                              : context.read(kPositional).values;
  const bool starts = context.element("OPTIND").value_or(Argument()).text == "1";
  if (starts && (given.empty() || (!given[0].text.starts_with('-') && !Unknowns::any_in(given[0].text)))) {
    assign_to(context, operands[1].text, context.word("?"));
    unset_variable(context, "OPTARG");
    return {false};
  }
  const std::string doubt = context.mark("getopts");
  assign_to(context, operands[1].text, context.word(context.mark("getopts")));
  context.forget("OPTARG", doubt);
  context.forget("OPTIND", doubt);
  return {.doubt = doubt};
}

/// It is known to succeed only where this machine has the folder too.
Truth run_cd(Context& context, ScriptFiles& files, Words command) {
  const std::string& target = command.back().text;
  const bool is_plain =
      command.size() > 1 && command.front().text != "popd" && target.find_first_of("+-") != 0;
  const std::string folder = is_plain ? files.absolute(target) : context.mark(joined(command));
  if (command.front().text != "cd") context.print(context.mark(joined(command)));
  context.slot("OLDPWD") = {{context.word(files.absolute("."))}};
  context.slot("PWD") = {{context.word(folder)}};
  if (std::error_code missing; !Unknowns::any_in(folder) && std::filesystem::is_directory(folder, missing))
    return {};
  return {.doubt =
              context.mark(fmt::format("whether {} succeeds", context.unknowns.as_written(joined(command))))};
}

Truth run_let(Context& context, Words operands) {
  std::string value = "0";
  for (const Argument& operand : operands) value = calculate(context, operand.text);
  return {value != "0", context.unknowns.first_mark_in(value)};
}

Truth run_printf_into(Context& context, Words operands) {
  const bool is_apart = operands[0].text == "-v";
  const std::optional<std::string> text = formatted(context, operands.subspan(is_apart ? 2 : 1));
  const std::string doubt = text ? "" : context.mark("printf");
  assign_to(context, is_apart ? operands[1].text : operands[0].text.substr(2),
            context.word(text.value_or(doubt)));
  return {.doubt = doubt};
}

}  // namespace

std::optional<Truth> run_variable_command(Context& context, ScriptFiles& files, Words command) {
  const std::string& name = command.front().text;
  const Words operands = command.subspan(1);
  if (name == "read" || name == "mapfile" || name == "readarray") return run_reader(context, command);
  if (name == "printf" && operands.size() > 1 && operands.front().text.starts_with("-v"))
    return run_printf_into(context, operands);
  if (name == "unset") return run_unset(context, operands);
  if (name == "set") return run_set(context, operands);
  if (name == "shopt") return run_shopt(context, operands);
  if (name == "alias") return run_alias(context, operands);
  if (name == "wait") return run_wait(context, operands);
  if (name == "shift") return run_shift(context, operands);
  if (name == "getopts") return run_getopts(context, operands);
  if (name == "let") return run_let(context, operands);
  if (name == "cd" || name == "pushd" || name == "popd") return run_cd(context, files, command);
  return std::nullopt;
}

}  // namespace sim::shell
