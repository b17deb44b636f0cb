#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/variable_commands.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

/// This is an assignment whose words are expanded, and which has yet to be made.
struct Expanded {
  std::string name;
  bool appends = false;
  bool is_array = false;
  Arguments values;                                    ///< A bare name in a declaration has none.
  std::vector<std::optional<std::string>> subscripts;  ///< There is one for each value.
};

Expanded expand_assignment(Context& context, const Assignment& assignment) {
  Expanded all{assignment.name, assignment.appends, assignment.is_array};
  for (const Element& element : assignment.elements) {
    if (assignment.is_array && !element.subscript) {
      std::ranges::move(expand_arguments(context, {&element.value, 1}), std::back_inserter(all.values));
      all.subscripts.resize(all.values.size());
      continue;
    }
    all.values.push_back({expand_text(context, element.value), assignment.line, context.source});
    all.subscripts.push_back(element.subscript ? std::optional(expand_text(context, *element.subscript))
                                               : std::nullopt);
  }
  return all;
}

void make(Context& context, const Expanded& assignment) {
  const auto& [name, appends, is_array, values, subscripts] = assignment;
  if (!is_array && values.empty()) return;
  if (!is_array) {
    Variable& variable = context.slot(name);
    if (subscripts.front() && variable.kind == Variable::Kind::scalar) variable.kind = Variable::Kind::list;
    return context.assign(name, values.front(), appends, subscripts.front().value_or("0"));
  }
  const auto plain = std::ranges::count(subscripts, std::optional<std::string>());
  if (plain == std::ssize(values)) return context.assign_list(name, values, appends);
  context.assign_list(name, {}, appends);
  if (plain > 0) return context.forget(name, context.mark(name + "=(...)"));
  for (std::size_t i = 0; i < values.size(); ++i) context.assign(name, values[i], false, *subscripts[i]);
}

/// A quoted or computed word may be an assignment too, as in `export "$name=1"`.
std::optional<Expanded> assignment_in(Context& context, const Argument& word) {
  const std::size_t length = length_of_name(word.text);
  const std::string_view rest = std::string_view(word.text).substr(length);
  Expanded assignment{word.text.substr(0, length), rest.starts_with("+=")};
  if (length == 0 || !(rest.empty() || rest.starts_with('=') || assignment.appends)) {
    const std::string known = context.unknowns.without_unset(word.text);
    if (Unknowns::any_in(known.substr(0, known.find('=')))) context.forget_all(known);
    if (rest.starts_with('[')) context.forget(assignment.name, context.mark(word.text));
    return std::nullopt;
  }
  if (rest.empty()) return assignment;
  const std::string value(rest.substr(assignment.appends ? 2 : 1));
  // Whether "(a b)" makes an array depends on the options, and on what the variable is already.
  assignment.values = {context.word(value.starts_with('(') ? context.mark(word.text) : value)};
  assignment.subscripts.resize(1);
  assignment.is_array = value.starts_with('(');
  assignment.values.front().is_one_word = !assignment.is_array;
  return assignment;
}

class Declaration {
 public:
  Declaration(Context& context, const std::string& command) : context_(context), command_(command) {
    if (command == "export") on_ = "x";
    if (command == "readonly") on_ = "r";
  }

  void add_options(const std::string& word) { (word.front() == '-' ? on_ : off_) += word.substr(1); }
  /// These options print variables, or are about functions.
  bool sets_nothing() const { return on_.find_first_of("pfF") != std::string::npos; }

  void declare(const Expanded& assignment) {
    const bool has_value = assignment.is_array || !assignment.values.empty();
    if (!place(assignment.name)) return;
    if (has('n') && command_ != "export") {
      if (!has_value || assignment.is_array || !is_name(assignment.values.front().text))
        context_.fail(assignment.name + " refers to a variable that is known only when the script runs");
      Variable* own = context_.find(assignment.name);
      (own != nullptr ? *own : context_.slot(assignment.name)).attributes.refers_to =
          assignment.values[0].text;
      return;
    }
    set_attributes(context_.slot(assignment.name));
    if (has('c') || has('I')) context_.slot(assignment.name).opaque = context_.mark(command_ + " -" + on_);
    // After NAME=VALUE before a command, declaring NAME may make that value last.
    for (Scope& scope : std::span(context_.state.scopes).subspan(1)) {
      const auto passing = scope.variables.find(assignment.name);
      if (!scope.is_function && passing != scope.variables.end())
        passing->second.may_be_outer |= &passing->second == context_.find(assignment.name);
    }
    // Bash reports this, and goes on with the old value.
    if (!context_.slot(assignment.name).attributes.is_readonly) make(context_, assignment);
    context_.slot(assignment.name).attributes.is_readonly |= has('r');
  }

 private:
  bool has(char option) const { return on_.find(option) != std::string::npos; }
  bool drops(char option) const { return off_.find(option) != std::string::npos; }

  /// Makes the variable local where the command does so. Says whether it can be declared here.
  bool place(const std::string& name) {
    std::vector<Scope>& scopes = context_.state.scopes;
    const auto function = std::find_if(scopes.rbegin(), scopes.rend(), std::mem_fn(&Scope::is_function));
    const Variable* outer = context_.find(name);
    if (has('g') && outer != nullptr &&
        std::any_of(scopes.begin() + 1, scopes.end(),
                    [&](const Scope& scope) { return scope.variables.contains(name); }))
      context_.fail(fmt::format("declare -g of {}, which is also local, is not interpreted", name));
    if (function == scopes.rend()) return command_ != "local";
    if (has('g') || command_ == "export" || command_ == "readonly") return true;
    if (outer != nullptr && outer->attributes.is_readonly) return false;
    // A local variable starts unset, unless an assignment before the call gave it a value.
    const auto before_call = std::next(function);
    const bool is_given = before_call != scopes.rend() && before_call + 1 != scopes.rend() &&
                          !before_call->is_function && before_call->variables.contains(name);
    Variable local = is_given ? before_call->variables.at(name) : Variable();
    local.is_exported = outer != nullptr && outer->is_exported;
    function->variables.try_emplace(name, std::move(local));
    return true;
  }

  void set_attributes(Variable& variable) {
    const bool is_general = command_ != "export" && command_ != "readonly";
    if (has('a') && variable.kind == Variable::Kind::scalar) variable.kind = Variable::Kind::list;
    if (has('A') && variable.kind != Variable::Kind::table) {
      variable.kind = Variable::Kind::table;
      if (!variable.values.empty()) variable.values = {context_.any_words(context_.mark("declare -A"))};
    }
    variable.is_inherited &= variable.kind == Variable::Kind::scalar;
    variable.is_exported = (variable.is_exported || has('x')) && !drops('x') && !has('n');
    Variable::Attributes& attributes = variable.attributes;
    attributes.is_integer = (attributes.is_integer || (is_general && has('i'))) && !drops('i');
    for (const char letter_case : {'l', 'u'}) {
      if (has(letter_case) && is_general) attributes.letter_case = letter_case;
      if (drops(letter_case) && attributes.letter_case == letter_case) attributes.letter_case = 0;
    }
  }

  Context& context_;
  const std::string& command_;
  std::string on_;
  std::string off_;
};

}  // namespace

void run_assignment(Context& context, const Assignment& assignment) {
  make(context, expand_assignment(context, assignment));
}

void run_declaration(Context& context, std::span<const Argument> command,
                     std::span<const Assignment> assignments) {
  // All the words are expanded before any is assigned.
  std::vector<Expanded> all;
  for (const Assignment& assignment : assignments) all.push_back(expand_assignment(context, assignment));
  Declaration declaration(context, command.front().text);
  for (const Argument& word : command.subspan(1)) {
    if (word.text == "-") context.fail("local - is not interpreted; take it out");
    if (word.text.find_first_of("+-") == 0) {
      declaration.add_options(word.text);
    } else if (std::optional<Expanded> assignment = assignment_in(context, word)) {
      all.push_back(*std::move(assignment));
    }
  }
  if (declaration.sets_nothing()) return context.print(context.mark(joined(command)));
  for (const Expanded& assignment : all) declaration.declare(assignment);
}

void assign_to(Context& context, const std::string& target, Argument value, bool appends) {
  const std::string name = target.substr(0, length_of_name(target));
  if (is_name(target)) return context.assign(name, std::move(value), appends);
  if (!name.empty() && target[name.size()] == '[') return context.forget(name, context.mark(target));
  if (Unknowns::any_in(target)) context.forget_all(target);
}

}  // namespace sim::shell
