#include <utility>

#include "scenarios/frameworks/common/shell/conditions.h"
#include "scenarios/frameworks/common/shell/evaluator.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/utilities.h"
#include "scenarios/frameworks/common/shell/variable_commands.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

/// Gives what `command`, `builtin`, `exec` or `eval` is to run.
std::span<const Argument> after_options(std::span<const Argument> words) {
  const bool takes_a_path = words.front().text == "command";
  do {
    words = words.subspan(1);
  } while (!words.empty() && (words.front().text == "--" || (takes_a_path && words.front().text == "-p")));
  return words;
}

/// The words are those of `test ...` or `[ ... ]`.
Truth status_of_test(Context& context, ScriptFiles& files, std::span<const Argument> words) {
  if (words.front().text == "test") return evaluate_test(context, files, words.subspan(1));
  if (words.back().text != "]") return {false, context.unknowns.first_mark_in(words.back().text)};
  return evaluate_test(context, files, words.subspan(1, words.size() - 2));
}

bool has_substitution(const Word& word) {
  return std::ranges::any_of(word, [](const Part& part) {
    return part.kind == Part::Kind::command || has_substitution(part.operand);
  });
}

}  // namespace

void Evaluator::note_emptiness_test(const Command& test) {
  for (std::size_t i = 1; i < test.words.size(); ++i) {
    const Word& sign = test.words[i - 1];
    const Word& word = test.words[i];
    if (sign.size() == 1 && (sign[0].text == "-z" || sign[0].text == "-n") && word.size() == 1 &&
        word[0].kind == Part::Kind::variable && is_name(word[0].text) &&
        context_.unknowns.without_unset(joined(context_.read(word[0].text).values)).empty())
      tested_for_emptiness_ = word[0].text;
  }
}

void Evaluator::run_jump(Words words) {
  const std::string& name = words.front().text;
  const bool has_operand = words.size() > 1;
  const std::int64_t number = has_operand ? integer_in(words[1].text).value_or(-1) : 1;
  Truth& status = context_.state.status;
  if (name == "break" || name == "continue") {
    if (number < 1) context_.fail("expected a count of loops that is known");
    status = {};
    const bool jumps =
        flow_.jump(name == "break" ? Flow::Target::after_loop : Flow::Target::next_round, number);
    if (!jumps && flow_.is_in_a_loop() && (!substitutions_.empty() || !open_files_.empty()))
      context_.fail(name + " for a loop in another file, or outside $(...), is not interpreted");
    return;
  }
  if (has_operand) status = {number % 256 == 0, number >= 0 ? "" : context_.mark_like(words[1].text)};
  if (name == "return") {
    if (calls_ == 0 || !flow_.jump(Flow::Target::after_call)) status = {false};
    return;
  }
  if (flow_.doubt().empty() && substitutions_.empty() && !run_.stop) {
    run_.stop = {context_.source, context_.line, 1};
    if (status.is(false)) lacking_ = tested_for_emptiness_;
  }
  flow_.jump(Flow::Target::after_shell);
  context_.state.is_reached = false;
}

/// A handler that runs between commands could set a variable at any time, so those that it sets stay unknown.
void Evaluator::run_trap(Words words) {
  context_.state.status = {};
  if (words.size() > 2 && words[1].text == "--") words = words.subspan(1);
  if (words.size() < 3) return;
  const std::string doubt = context_.mark("this trap");
  context_.print(doubt);
  if (std::ranges::all_of(words.subspan(2), [](const Argument& signal) {
        return lower_case(signal.text) == "exit" || signal.text == "0";
      }))
    return;
  const std::size_t invocations = run_.invocations.size();
  std::vector<std::string> changed;
  flow_.in_subshell([&] {
    context_.forget_all(doubt);
    const Scope before = context_.saved().scopes.front();
    flow_.branch(
        {.doubt = doubt}, [&] { run_text(words[1].text, context_.line); }, [] {});
    for (const auto& [name, variable] : context_.state.scopes.front().variables) {
      const auto old = before.variables.find(name);
      if (is_name(name) && (old == before.variables.end() || !(old->second == variable)))
        changed.push_back(name);
    }
  });
  run_.invocations.resize(invocations);
  for (const std::string& name : changed) context_.slot(name).opaque = context_.mark_like(doubt, name);
  context_.state.status = {};
}

void Evaluator::run_file(const std::shared_ptr<const Source>& file) {
  const std::shared_ptr<const Source> caller = std::exchange(context_.source, file);
  const int line = context_.line;
  open_files_.push_back(file);
  run_text(file->text, 1);
  open_files_.pop_back();
  context_.source = caller;
  context_.line = line;
}

void Evaluator::run_source(Words words) {
  if (words.size() > 1 && words[1].text == "--") words = words.subspan(1);
  if (words.size() < 2) context_.fail("this sources no file");
  const std::string& path = words[1].text;
  const std::string name = context_.unknowns.as_written(path);
  if (ScriptFiles::sets_up_the_machine(path)) {
    context_.state.status = {.doubt = context_.mark(fmt::format("whether {} is there", name))};
    return files_.note(
        fmt::format("{} sources {}, which is taken to set nothing that matters here", files_.place(), name));
  }
  if (const std::shared_ptr<const Source> file =
          files_.open(path, static_cast<int>(open_files_.size()) + 1)) {
    Scope scope;
    if (words.size() > 2) scope.variables[kPositional] = positional_variable(words.subspan(2));
    for (const std::string_view use : {"$@", "$1", "${1"})
      run_.takes_arguments |= words.size() == 2 && file->text.find(use) != std::string::npos;
    ++calls_;
    flow_.with_scope(std::move(scope),
                     [&] { flow_.catching(Flow::Target::after_call, [&] { run_file(file); }); });
    --calls_;
    return;
  }
  const std::string whole = files_.absolute(path);
  const bool is_named = !Unknowns::any_in(
      whole.substr(whole.starts_with(files_.first_folder()) ? files_.first_folder().size() : 0));
  const bool is_missing = is_named && files_.written(path) == nullptr;
  if (is_missing && files_.is_guarded(path) && !flow_.doubt().empty()) {
    context_.state.status = {false};
    return files_.note(
        fmt::format("{} sources {} if it exists; it is missing here, and is left out", files_.place(), name));
  }
  // A message cuts a long text short, and the end of a path tells most.
  const std::string short_name = name.substr(name.rfind('/', name.rfind('/') - 1) + 1);
  const std::string doubt = context_.mark(
      short_name, "", is_missing ? "is sourced here and is missing" : "is sourced here and cannot be read");
  run_.missing_files.emplace_back(name, Position{context_.source, context_.line, 1});
  files_.note(fmt::format("{} sources {}, which {}; whatever it may set is unknown", files_.place(), name,
                          is_missing ? "is missing" : "cannot be read"));
  context_.forget_all(doubt);
  context_.print(doubt);
  context_.state.status = {.doubt = doubt};
}

void Evaluator::run_built_in_or_program(Words words, const Command& command) {
  const std::string& name = words.front().text;
  const Words operands = words.subspan(1);
  Truth& status = context_.state.status;
  if (name == "exit" || name == "return" || name == "break" || name == "continue") return run_jump(words);
  if (name == "source" || name == ".") return run_source(words);
  if (name == "trap") return run_trap(words);
  if (name == "[" || name == "test") {
    status = status_of_test(context_, files_, words);
    note_emptiness_test(command);
  } else if (name == "eval") {
    ++evals_;
    run_text(joined(after_options(words)), context_.line);
    --evals_;
  } else if (declares_variables(name)) {
    run_declaration(context_, words, command.declarations);
    status = {.doubt = operands.size() > 1 && operands[0].text.find_first_of("pfF") == 1
                           ? context_.mark(joined(words))
                           : ""};
  } else if ((name == "command" || name == "builtin" || name == "exec") && !after_options(words).empty() &&
             !after_options(words).front().text.starts_with('-')) {
    deeper([&] { run_built_in_or_program(after_options(words), command); });
    if (name == "exec" && context_.state.is_reached) flow_.jump(Flow::Target::after_shell);
    context_.state.is_reached &= name != "exec";
  } else if (name == ":" || name == "true" || name == "false") {
    status = {name != "false"};
  } else if (const std::optional<Truth> result = run_variable_command(context_, files_, words)) {
    status = *result;
  } else if (const std::optional<std::string> printed = output_of(context_, files_, words)) {
    context_.print(*printed);
    status = {};
  } else if (name == "echo" || name == "printf") {
    if (name == "printf" && !operands.empty() && operands.front().text.find("%n") != std::string::npos)
      context_.forget_all(context_.mark("printf %n"));
    context_.print(context_.mark(name));
    status = {.doubt = name == "echo" ? "" : context_.mark(name)};
  } else {
    run_program(words);
  }
}

void Evaluator::call(std::span<const Definition> candidates, const std::string& doubt, Words words,
                     const Command& command) {
  if (candidates.size() > 1)
    return flow_.branch(
        {.doubt = doubt}, [&] { call(candidates.first(1), doubt, words, command); },
        [&] { deeper([&] { call(candidates.subspan(1), doubt, words, command); }); });
  const Definition& function = candidates.front();
  if (function.body == nullptr) return run_built_in_or_program(words, command);
  Scope scope{.is_function = true};
  scope.variables[kPositional] = positional_variable(words.subspan(1));
  const std::shared_ptr<const Source> caller = std::exchange(context_.source, function.source);
  ++calls_;
  flow_.with_scope(std::move(scope),
                   [&] { flow_.catching(Flow::Target::after_call, [&] { run(*function.body); }); });
  --calls_;
  context_.source = caller;
}

void Evaluator::run_words(Words words, const Command& command) {
  context_.line = command.line;
  const auto found = context_.state.functions.find(words.front().text);
  const Function function = found != context_.state.functions.end() ? found->second : Function{{{}}};
  call(function.candidates, function.doubt, words, command);
}

void Evaluator::run_simple(const Command& command) {
  const Arguments words = expand_arguments(context_, command.words);
  if (words.empty()) {
    bool substitutes = std::ranges::any_of(command.words, has_substitution);
    for (const Assignment& assignment : command.assignments) {
      run_assignment(context_, assignment);
      substitutes |= std::ranges::any_of(assignment.elements, has_substitution, &Element::value);
    }
    // The status is that of the last substitution that ran, and a default may not have.
    Truth& status = context_.state.status;
    if (!substitutes) status = {};
    if (status.is(false)) status.doubt = context_.mark("whether this assignment succeeds");
    return redirected(command, [] {});
  }
  redirected(command, [&] {
    // An assignment before a command holds only while that runs.
    flow_.with_scope({}, [&] {
      for (const Assignment& assignment : command.assignments) {
        const Argument value{
            assignment.is_array || assignment.appends || assignment.elements.front().subscript
                ? context_.mark(assignment.name + "=...")
                : expand_text(context_, assignment.elements.front().value),
            assignment.line, context_.source};
        context_.state.scopes.back().variables[assignment.name] = {.is_exported = true};
        context_.assign(assignment.name, value);
      }
      run_words(words, command);
    });
  });
  // Bash expands a declaration's words before those assignments hold.
  for (const Assignment& declared : command.declarations) {
    if (!command.assignments.empty()) context_.forget(declared.name, context_.mark("this declaration"));
  }
}

}  // namespace sim::shell
