#include <utility>

#include "scenarios/frameworks/common/shell/conditions.h"
#include "scenarios/frameworks/common/shell/evaluator.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/programs.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/utilities.h"
#include "scenarios/frameworks/common/shell/variable_commands.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

Variable positional_variable(std::span<const Argument> arguments) {
  return {.values = {arguments.begin(), arguments.end()}, .kind = Variable::Kind::list};
}

/// Gives what `command`, `builtin`, `exec` or `eval` is to run.
std::span<const Argument> after_options(std::span<const Argument> words) {
  const bool takes_a_path = words.front().text == "command";
  do {
    words = words.subspan(1);
  } while (!words.empty() && (words.front().text == "--" || (takes_a_path && words.front().text == "-p")));
  return words;
}

bool has_substitution(const Word& word) {
  return std::ranges::any_of(word, [](const Part& part) {
    return part.kind == Part::Kind::command || has_substitution(part.operand);
  });
}

/// This is what `eval "$(conda shell.bash hook)"` and its like evaluate.
bool is_a_shell_hook(const Unknown* text) {
  return text != nullptr &&
         (text->what.find(" hook") != std::string::npos || text->what.find("env init") != std::string::npos);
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

/// Another shell gets only what is exported, and the NAME=VALUE that `env` or its like is given `before` it.
void Evaluator::run_child(Words before, const std::string& name, Words arguments, const Action& body) {
  const int calls = std::exchange(calls_, 0);
  const int evals = std::exchange(evals_, 0);
  flow_.in_subshell([&] {
    Scope fresh;
    for (Scope& scope : context_.state.scopes) {
      for (const auto& [own, variable] : scope.variables) {
        fresh.variables.erase(own);
        if (variable.is_exported && variable.kind == Variable::Kind::scalar && is_name(own))
          fresh.variables[own] = {.values = variable.values,
                                  .is_exported = true,
                                  .is_inherited = variable.is_inherited,
                                  .opaque = variable.opaque};
      }
      std::erase_if(scope.variables,
                    [](const auto& one) { return one.first != kInput && one.first != kOutput; });
      scope.is_function = false;
    }
    for (auto& [own, variable] : fresh.variables) {
      context_.spend(16 * before.size());
      if (own == "PWD" || context_.environment.contains(own) || !may_withhold(before, own)) continue;
      variable.values = {context_.any_words(context_.mark("$" + own, own, "the launcher may not pass on"))};
    }
    for (const Argument& word : before) {
      const bool is_list = word.text.starts_with("--export=") || word.text.starts_with("--env=");
      const std::string_view text = std::string_view(word.text).substr(is_list ? word.text.find('=') + 1 : 0);
      for (const std::string_view one :
           word.text.starts_with("--export=") ? split(text, ',') : std::vector{text}) {
        const std::size_t length = length_of_name(one);
        if (length > 0 && one.substr(length).starts_with('='))
          fresh.variables[std::string(one.substr(0, length))] = {
              .values = {context_.word(std::string(one.substr(length + 1)))}, .is_exported = true};
      }
    }
    fresh.variables["0"].values = {{name}};
    fresh.variables["IFS"].values = {{" \t\n"}};
    fresh.variables["OPTIND"].values = {{"1"}};
    fresh.variables[kPositional] = positional_variable(arguments);
    fresh.variables[kPositional].is_inherited = true;
    context_.state.scopes.front().variables.merge(fresh.variables);
    context_.state.options = {};
    context_.state.status = {};
    body();
  });
  // A launcher may run it many times, or elsewhere.
  if (!before.empty()) context_.print(context_.mark(joined(before.first(1))));
  calls_ = calls;
  evals_ = evals;
}

/// Reads the script that these words run, as in `srun bash -c "..."` or `./other.sh`. Says whether it could.
bool Evaluator::follow_script(Words words) {
  const auto shell = std::ranges::find_if(words, is_a_shell, &Argument::text);
  auto script = shell != words.end() ? shell + 1 : words.begin();
  bool is_text = false;
  for (; shell != words.end() && script != words.end() && script->text.starts_with('-'); ++script) {
    is_text |= !script->text.starts_with("--") && script->text.find('c') != std::string::npos;
    if (lower_case(script->text).ends_with('o') && script + 1 != words.end()) ++script;
  }
  if (script == words.end()) return false;
  const Words before(words.begin(), shell != words.end() ? shell : words.begin());
  const Words after(script + 1, words.end());
  if (is_text) {
    run_child(before, after.empty() ? "bash" : after.front().text, after.subspan(after.empty() ? 0 : 1), [&] {
      run_text(script->text, script->source == context_.source ? script->line : context_.line);
    });
    return true;
  }
  if (!script->text.ends_with(".sh") && shell != words.begin()) return false;
  const std::shared_ptr<const Source> file =
      files_.open(script->text, static_cast<int>(open_files_.size()) + 1);
  if (!file) {
    const std::string name = context_.unknowns.as_written(script->text);
    run_.missing_files.emplace_back(name, Position{context_.source, context_.line, 1});
    files_.note(fmt::format("{} runs {}, which {}, and is taken to launch no other job", files_.place(), name,
                            files_.written(script->text) == nullptr ? "is missing" : "cannot be read"));
    return false;
  }
  run_child(before, path_of(*file), after, [&] { run_file(file); });
  return true;
}

/// A name that is partly unknown may be a function's. A word that comes to nothing leaves the next as the
/// command.
bool Evaluator::may_be_no_program(Words words) {
  const std::string& name = words.front().text;
  if (!Unknowns::any_in(name)) return false;
  const auto& functions = context_.state.functions;
  if (Unknowns::is_mark(name) && words.size() > 1) {
    const std::string& next = words[1].text;
    return !words.front().is_one_word &&
           (functions.contains(next) || declares_variables(next) || next == "source");
  }
  if (context_.unknowns.without_unset(name).empty()) return false;
  std::string pattern;
  for (std::string_view rest = name; !rest.empty();) {
    const std::size_t mark = Unknowns::length_of_mark(rest);
    pattern += mark > 0 ? '*' : rest.front();
    rest.remove_prefix(std::max<std::size_t>(mark, 1));
  }
  context_.spend(functions.size() * pattern.size());
  return std::ranges::any_of(functions,
                             [&](const auto& one) { return matches(pattern, one.first).value_or(false); });
}

void Evaluator::run_program(Words words) {
  tested_for_emptiness_.clear();
  if (follow_script(words)) return;
  Invocation invocation{{words.begin(), words.end()}, flow_.doubt()};
  for (const Scope& scope : context_.state.scopes) {
    for (const auto& [name, variable] : scope.variables) {
      const bool is_passed =
          variable.is_exported && variable.kind == Variable::Kind::scalar && !variable.values.empty();
      context_.spend(is_passed ? name.size() + variable.values.front().text.size() : 0);
      if (is_passed) invocation.environment[name] = variable.values.front().text;
      if (!is_passed) invocation.environment.erase(name);
    }
  }
  for (const Argument& word : words.subspan(1)) {
    const std::string* text = files_.all_written().empty() ? nullptr : files_.written(word.text);
    if (text == nullptr) continue;
    context_.spend(text->size());
    invocation.written_files[word.text] = *text;
    // The program may change the file, as `sed -i` does.
    files_.spoil(word.text);
  }
  for (const Argument& file : files_changed_by(words)) files_.spoil(file.text);
  run_.invocations.push_back(std::move(invocation));
  const std::string& name = words.front().text;
  const std::string doubt = context_.mark(fmt::format(
      "whether {} succeeds", context_.unknowns.as_written(name == "command" ? joined(words) : name)));
  if (Variable* input = context_.find(kInput); input != nullptr && !joined(input->values).empty())
    input->values = {{doubt}};
  if (name != "mkdir" && name != "sleep")
    context_.print(context_.mark("what " + context_.unknowns.as_written(name) + " prints"));
  // A command that is unknown as a whole could be `export`.
  if (Unknowns::is_mark(context_.unknowns.without_unset(name)) && words.size() == 2)
    if (const std::string& word = words[1].text; word[length_of_name(word)] == '=')
      assign_to(context_, word.substr(0, length_of_name(word)), context_.word(context_.mark_like(name)));
  if (may_be_no_program(words)) context_.forget_all(name);
  // A command that `eval` does not know could be an assignment.
  const std::size_t equals = name.find('=');
  if (evals_ > 0 && equals != std::string::npos && Unknowns::any_in(name.substr(0, equals)))
    context_.forget_all(name);
  if (evals_ > 0 && Unknowns::length_of_mark(context_.unknowns.without_unset(name)) > 0 &&
      name.find('/') == std::string::npos) {
    if (!is_a_shell_hook(context_.unknowns.first_in(name))) context_.forget_all(name);
    files_.note(
        fmt::format("{} evaluates {}, which is not run", files_.place(), context_.unknowns.as_written(name)));
  }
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
    const bool is_closed = name == "test" || words.back().text == "]";
    status = is_closed
                 ? evaluate_test(context_, files_, operands.first(operands.size() - (name == "[" ? 1 : 0)))
                 : Truth{false, context_.unknowns.first_mark_in(words.back().text)};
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
