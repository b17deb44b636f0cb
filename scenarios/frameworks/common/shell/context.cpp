#include "scenarios/frameworks/common/shell/context.h"

#include <filesystem>
#include <utility>

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr std::size_t kBudget = 50'000'000;
/// What any value costs, beside its text.
constexpr std::size_t kWorkOfAValue = 64;

/// Bash keeps changing these, whatever a script assigns to them.
bool is_dynamic(std::string_view name) {
  static const std::set<std::string_view> names{
      "RANDOM",       "SRANDOM",       "SECONDS",  "LINENO",  "PIPESTATUS", "BASH_REMATCH",
      "EPOCHSECONDS", "EPOCHREALTIME", "FUNCNAME", "BASHPID", "_"};
  return names.contains(name);
}

bool is_set_by_bash(std::string_view name) {
  static const std::set<std::string_view> names{"PATH", "HOSTNAME", "HOSTTYPE", "MACHTYPE",  "OSTYPE", "UID",
                                                "EUID", "PPID",     "GROUPS",   "SHELL",     "SHLVL",  "TERM",
                                                "PS4",  "OPTERR",   "DIRSTACK", "SHELLOPTS", "HISTCMD"};
  return name.starts_with("BASH") || names.contains(name);
}

}  // namespace

std::string path_of(const Source& source) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  return fs::absolute(fs::path(source.folder) / fs::path(source.name).filename(), ignored).string();
}

void Context::spend(std::size_t work) {
  spent += work + kWorkOfAValue;
  if (spent > kBudget) fail("the script expands or loops beyond the limit for a launch script");
}

void Context::fail(const std::string& message) const { throw InvalidInput({source, line, 1}, "", message); }

State Context::saved() {
  std::size_t work = 16 * state.functions.size();
  for (const Scope& scope : state.scopes) {
    for (const auto& [name, variable] : scope.variables) {
      work += 16 + name.size();
      for (const Argument& value : variable.values) work += 8 + value.text.size() / 4;
      for (const std::string& key : variable.keys) work += key.size() / 4;
    }
  }
  spend(work);
  return state;
}

std::string Context::mark(std::string what, std::string variable, std::string_view reason) {
  spend(what.size() + kWorkOfAValue);
  return unknowns.mark({line, std::move(what), std::move(variable), false, source, reason});
}

std::string Context::mark_like(std::string_view text, std::string_view variable, bool may_be_absent) {
  const Unknown* cause = unknowns.first_in(text);
  Unknown unknown = cause != nullptr ? *cause : Unknown{line, "this command", "", false, source};
  spend(unknown.what.size() + kWorkOfAValue);
  if (std::exchange(unknown.is_unset, false)) unknown.reason = "nothing sets";
  if (unknown.variable.empty() && is_name(variable)) unknown.variable = variable;
  unknown.may_be_absent = may_be_absent;
  return unknowns.mark(std::move(unknown));
}

Variable* Context::find(std::string_view name) {
  for (std::size_t depth = state.scopes.size(); depth > 0; --depth) {
    auto& variables = state.scopes[depth - 1].variables;
    if (const auto found = variables.find(name); found != variables.end()) return &found->second;
  }
  return nullptr;
}

std::string Context::resolved(std::string name) {
  constexpr int kLongestReference = 8;
  for (int step = 0; step < kLongestReference; ++step) {
    const Variable* variable = find(name);
    if (variable == nullptr || variable->attributes.refers_to.empty()) return name;
    name = variable->attributes.refers_to;
  }
  fail(fmt::format("{} refers to itself", name));
}

const Variable& Context::read(const std::string& name) {
  const std::string own = resolved(name);
  const Variable* variable = find(own);
  made_up_ = {.is_inherited = true};
  if (variable != nullptr && !variable->opaque.empty() && !environment.contains(own)) {
    made_up_.values = {any_words(variable->opaque)};
  } else if (variable != nullptr && (!variable->is_inherited || own == kPositional) && !is_dynamic(own)) {
    return *variable;
  } else if (own == "BASH_SOURCE") {
    made_up_.values = {word(path_of(*source)), any_words(mark("$BASH_SOURCE"))};
  } else if (environment.contains(own)) {
    made_up_.values = {word(environment.at(own))};
  } else if (is_dynamic(own) || is_set_by_bash(own)) {
    made_up_.values = {any_words(mark("$" + own, is_dynamic(own) ? "" : own))};
  } else if (!state.unread.empty()) {
    made_up_.values = {any_words(mark_like(state.unread, own))};
  }
  return made_up_;
}

std::pair<std::size_t, std::string> Context::place_of(const std::string& name, const std::string& subscript) {
  const bool is_table = read(name).kind == Variable::Kind::table;
  const std::string key = is_table || subscript == "0" ? subscript : calculate(*this, subscript);
  if (Unknowns::any_in(key)) return {0, mark_like(key)};
  const Variable& variable = read(name);
  const std::span<const Argument> values = variable.values;
  if (is_table) {
    spend(values.size());
    if (variable.keys.size() != values.size()) return {0, mark_like(joined(values))};
    return {std::ranges::find(variable.keys, key) - variable.keys.begin(), ""};
  }
  const std::int64_t index = std::stoll(key);
  // A negative index counts from the end, so it needs the whole length.
  const std::size_t passed = std::min(static_cast<std::size_t>(index), values.size());
  spend(passed);
  if (const Argument* vague = first_uncounted(values.first(std::min(passed + 1, values.size()))))
    return {0, mark_like(vague->text)};
  if (index < -std::ssize(values)) return {0, mark(fmt::format("${{{}[{}]}}", name, key))};
  return {index < 0 ? std::ssize(values) + index : index, ""};
}

std::optional<Argument> Context::element(const std::string& name, const std::string& subscript) {
  if (const Variable& variable = read(name);
      variable.kind == Variable::Kind::scalar && subscript == "0" && !variable.values.empty())
    return variable.values.front();
  const auto [place, doubt] = place_of(name, subscript);
  if (!doubt.empty()) return any_words(doubt);
  const Arguments& values = read(name).values;
  return place < values.size() ? std::optional(values[place]) : std::nullopt;
}

std::string Context::separators() {
  const std::optional<Argument> given = element("IFS");
  return given ? given->text : " \t\n";
}

Variable& Context::slot(const std::string& name) {
  const std::string own = resolved(name);
  Variable* variable = find(own);
  return variable != nullptr ? *variable : state.scopes.front().variables[own] = {.is_inherited = true};
}

Variable& Context::writable(const std::string& name) {
  Variable& variable = slot(name);
  if (variable.attributes.is_readonly)
    fail(fmt::format("{} is read-only, so bash would break off this line", name));
  if (variable.is_inherited && name != kPositional) variable.values = read(name).values;
  variable.is_inherited &= name == kPositional;
  variable.is_exported |= state.options.exports_all;
  return variable;
}

std::string Context::converted(const Variable::Attributes& attributes, const std::string& text) {
  if (attributes.is_integer) return calculate(*this, text);
  if (attributes.letter_case == 0) return text;
  const std::optional<std::string> changed = with_case(text, attributes.letter_case == 'u' ? "^^" : ",,");
  return changed ? *changed : mark_like(text);
}

void Context::assign(const std::string& name, Argument value, bool appends, const std::string& subscript) {
  const Variable::Attributes attributes = writable(name).attributes;
  const bool is_plain = slot(name).kind == Variable::Kind::scalar && subscript == "0";
  const auto [place, doubt] = is_plain ? std::pair<std::size_t, std::string>() : place_of(name, subscript);
  const Arguments& before = slot(name).values;
  // An array with gaps is not kept.
  if (!doubt.empty() || place > before.size())
    return forget(name, doubt.empty() ? mark(fmt::format("{}[{}]", name, subscript)) : doubt);
  if (appends && place < before.size())
    value.text = attributes.is_integer ? fmt::format("{}+({})", before[place].text, value.text)
                                       : before[place].text + value.text;
  value.text = converted(attributes, value.text);
  value.is_one_word = true;
  spend(value.text.size());
  if (Unknowns::any_in(value.text) && is_plain) {
    unknowns.blame(value.text, name);
    if (environment.contains(name)) value.text = environment.at(name);
  }
  Variable& variable = slot(name);
  if (!is_plain && variable.kind == Variable::Kind::scalar) variable.kind = Variable::Kind::list;
  if (place >= variable.values.size() && variable.kind == Variable::Kind::table)
    variable.keys.push_back(subscript);
  variable.values.resize(std::max(variable.values.size(), place + 1));
  variable.values[place] = std::move(value);
}

void Context::assign_list(const std::string& name, Arguments values, bool appends) {
  const Variable::Attributes attributes = writable(name).attributes;
  if (first_uncounted(values) != nullptr && environment.contains(name)) {
    values.clear();
    for (const std::string_view item : words_of(environment.at(name)))
      values.push_back(word(std::string(item)));
  }
  for (Argument& value : values) value.text = converted(attributes, value.text);
  Variable& variable = slot(name);
  if (variable.kind == Variable::Kind::table && !values.empty())
    return forget(name, mark(fmt::format("{}=(...)", name)));
  if (!appends) {
    variable.values.clear();
    variable.keys.clear();
  }
  if (variable.kind == Variable::Kind::scalar) variable.kind = Variable::Kind::list;
  variable.values.insert(variable.values.end(), values.begin(), values.end());
}

void Context::forget(const std::string& name, std::string_view cause) {
  const std::string unknown = mark_like(cause, name);
  Variable& variable = slot(name);
  if (variable.attributes.is_readonly) return;
  if (variable.kind == Variable::Kind::scalar && environment.contains(name))
    return assign(name, word(unknown));
  variable.is_inherited = false;
  variable.keys.clear();
  variable.values = {any_words(unknown)};
  if (variable.kind == Variable::Kind::list) assign_list(name, variable.values);
}

void Context::forget_all(std::string_view cause) {
  if (state.unread.empty()) state.unread = mark_like(cause);
  std::set<std::string> names;
  for (const Scope& scope : state.scopes) {
    for (const auto& [name, variable] : scope.variables) {
      // A file that changed how words are split, or the folder, would break the scripts that source it.
      if (is_name(name) && name != "IFS" && name != "PWD" && !environment.contains(name)) names.insert(name);
    }
  }
  for (const std::string& name : names) forget(name, cause);
}

void Context::print(std::string_view text) {
  spend(text.size());
  if (Variable* output = find(kOutput); output != nullptr && !output->values.empty())
    output->values.front().text += text;
}

std::string Context::take_input() {
  Variable* input = find(kInput);
  if (input == nullptr || input->values.empty()) return mark("what the script reads");
  std::string& left = input->values.front().text;
  spend(left.size());
  return Unknowns::any_in(left) ? left : std::exchange(left, "");
}

}  // namespace sim::shell
