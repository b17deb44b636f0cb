// The commands that start another process: a shell, whose script is followed, or a program, which is noted.
#include <utility>

#include "scenarios/frameworks/common/shell/evaluator.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/programs.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/variable_commands.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

/// This is what `eval "$(conda shell.bash hook)"` and its like evaluate.
bool is_a_shell_hook(const Unknown* text) {
  return text != nullptr &&
         (text->what.find(" hook") != std::string::npos || text->what.find("env init") != std::string::npos);
}

/// Gives the variables that a child process gets. An inner scope's hide an outer one's.
Scope exported_variables(std::span<const Scope> scopes) {
  Scope exported;
  for (const Scope& scope : scopes) {
    for (const auto& [name, variable] : scope.variables) {
      exported.variables.erase(name);
      if (variable.is_exported && variable.kind == Variable::Kind::scalar && is_name(name))
        exported.variables[name] = {.values = variable.values,
                                    .is_exported = true,
                                    .is_inherited = variable.is_inherited,
                                    .opaque = variable.opaque};
    }
  }
  return exported;
}

/// Adds each NAME=VALUE among the words of a launcher such as `env`, `srun` or `docker`.
void add_assignments(Context& context, std::span<const Argument> launcher, Scope& scope) {
  for (const Argument& word : launcher) {
    const bool is_list = word.text.starts_with("--export=");
    const bool is_option = is_list || word.text.starts_with("--env=");
    const std::string_view text = std::string_view(word.text).substr(is_option ? word.text.find('=') + 1 : 0);
    for (const std::string_view one : is_list ? split(text, ',') : std::vector{text}) {
      const std::size_t length = length_of_name(one);
      if (length > 0 && one.substr(length).starts_with('='))
        scope.variables[std::string(one.substr(0, length))] = {
            .values = {context.word(std::string(one.substr(length + 1)))}, .is_exported = true};
    }
  }
}

}  // namespace

/// Another shell gets only what is exported, and the NAME=VALUE that `env` or its like is given `before` it.
void Evaluator::run_child(Words before, const std::string& name, Words arguments, const Action& body) {
  const int calls = std::exchange(calls_, 0);
  const int evals = std::exchange(evals_, 0);
  flow_.in_subshell([&] {
    Scope fresh = exported_variables(context_.state.scopes);
    for (Scope& scope : context_.state.scopes) {
      std::erase_if(scope.variables,
                    [](const auto& one) { return one.first != kInput && one.first != kOutput; });
      scope.is_function = false;
    }
    for (auto& [own, variable] : fresh.variables) {
      context_.spend(16 * before.size());
      if (own == "PWD" || context_.environment.contains(own) || !may_withhold(before, own)) continue;
      variable.values = {context_.any_words(context_.mark("$" + own, own, "the launcher may not pass on"))};
    }
    add_assignments(context_, before, fresh);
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

void Evaluator::note_invocation(Words words) {
  Invocation invocation{.arguments = {words.begin(), words.end()},
                        .doubt = flow_.doubt(),
                        .position = {context_.source, context_.line, 1}};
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
  run_.invocations.push_back(std::move(invocation));
}

/// A command whose name is unknown may be the shell's own, and set variables.
void Evaluator::forget_what_it_may_set(Words words) {
  const std::string& name = words.front().text;
  // A command that is unknown as a whole could be `export`.
  if (Unknowns::is_mark(context_.unknowns.without_unset(name)) && words.size() == 2)
    if (const std::string& word = words[1].text; word[length_of_name(word)] == '=')
      assign_to(context_, word.substr(0, length_of_name(word)), context_.word(context_.mark_like(name)));
  if (may_be_no_program(words)) context_.forget_all(name);
  if (evals_ == 0) return;
  // A command that `eval` does not know could be an assignment.
  const std::size_t equals = name.find('=');
  if (equals != std::string::npos && Unknowns::any_in(name.substr(0, equals))) context_.forget_all(name);
  if (Unknowns::length_of_mark(context_.unknowns.without_unset(name)) > 0 &&
      name.find('/') == std::string::npos) {
    if (!is_a_shell_hook(context_.unknowns.first_in(name))) context_.forget_all(name);
    files_.note(
        fmt::format("{} evaluates {}, which is not run", files_.place(), context_.unknowns.as_written(name)));
  }
}

void Evaluator::run_program(Words words) {
  tested_for_emptiness_.clear();
  if (follow_script(words)) return;
  note_invocation(words);
  for (const Argument& file : files_changed_by(words)) files_.spoil(file.text);
  const std::string& name = words.front().text;
  const std::string doubt = context_.mark(fmt::format(
      "whether {} succeeds", context_.unknowns.as_written(name == "command" ? joined(words) : name)));
  if (Variable* input = context_.find(kInput); input != nullptr && !joined(input->values).empty())
    input->values = {{doubt}};
  if (name != "mkdir" && name != "sleep")
    context_.print(context_.mark("what " + context_.unknowns.as_written(name) + " prints"));
  forget_what_it_may_set(words);
  context_.state.status = {.doubt = doubt};
}

}  // namespace sim::shell
