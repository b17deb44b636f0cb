#include "scenarios/frameworks/common/shell/interpreter.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "scenarios/frameworks/common/shell/conditions.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

using Kind = Command::Kind;

constexpr int kDeepestCalls = 200;

/// What has cut the commands short.
enum class Flow : std::uint8_t { on, next_round, out_of_loop, out_of_function, out_of_script };

class Interpreter {
 public:
  Interpreter(std::shared_ptr<const Source> source, const std::map<std::string, std::string>& environment,
              std::span<const std::string> arguments)
      : source_(std::move(source)), environment_(environment), expander_(source_, variables_, run_.unknowns) {
    Arguments& positional = variables_["@"];
    for (const std::string& argument : arguments) positional.push_back({argument});
    for (const auto& [name, value] : environment) variables_[name] = {{value}};
  }

  ScriptRun run_script(std::string_view text, int first_line) {
    run_text(text, first_line);
    if (flow_ != Flow::out_of_script) run_.exit_line = 0;
    for (const auto& [name, value] : environment_) {
      if (text.find(name) == std::string_view::npos) run_.unused_environment.push_back(name);
    }
    return std::move(run_);
  }

 private:
  Truth run_text(std::string_view text, int first_line) {
    expander_.spend(20 * text.size(), first_line);
    return run_all(
        *scripts_.emplace_back(std::make_unique<Commands>(parse_script(source_, text, first_line))));
  }

  Truth run_all(std::span<const Command> commands) {
    Truth last;
    for (const Command& command : commands) {
      if (flow_ == Flow::on) last = run(command);
    }
    return last;
  }

  Variables saved_variables(int line) {
    for (const auto& [name, values] : variables_) {
      for (const Argument& value : values) expander_.spend(value.text.size(), line);
    }
    return variables_;
  }

  /// Of two lists of overrides, what they share stays, and each key that only one has gets an unknown value.
  Arguments merged(const std::string& name, const Arguments& a, const Arguments& b,
                   const std::string& doubt) {
    if (a.size() <= 1 && b.size() <= 1 && environment_.contains(name)) return {{environment_.at(name)}};
    const auto [own_a, own_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
    Arguments values(a.begin(), own_a);
    Unknown unknown = *run_.unknowns.first_in(doubt);
    unknown.is_unset = false;
    if (unknown.variable.empty() && a.size() <= 1 && b.size() <= 1) unknown.variable = name;
    const std::string mark = run_.unknowns.mark(unknown);
    for (const auto& rest : {std::span(own_a, a.end()), std::span(own_b, b.end())}) {
      for (const Argument& value : rest) {
        const std::size_t equals = value.text.find_first_of("= \n");
        const bool is_override = equals != std::string::npos && value.text[equals] == '=' &&
                                 value.text.find(' ', equals) == std::string::npos;
        values.push_back({(is_override ? value.text.substr(0, equals + 1) : "") + mark, value.line});
      }
    }
    return values;
  }

  /// A way that leaves the script, as a guard does, is taken not to be the one.
  Truth branch(const Truth& condition, int line, const std::function<Truth()>& if_so,
               const std::function<Truth()>& if_not) {
    if (condition.is_known()) return condition.holds ? if_so() : if_not();
    Variables first = saved_variables(line);
    const std::string outer_doubt = std::exchange(doubt_, condition.doubt);
    if_so();
    first.swap(variables_);
    const Flow first_flow = std::exchange(flow_, Flow::on);
    if (first_flow == Flow::out_of_script) doubt_ = outer_doubt;
    if_not();
    doubt_ = outer_doubt;
    if (flow_ == Flow::out_of_script) {
      variables_ = first;
      flow_ = first_flow;
    } else if (first_flow != Flow::out_of_script) {
      flow_ = std::min(flow_, first_flow);
      for (const auto& [name, values] : first) variables_.try_emplace(name);
      for (auto& [name, values] : variables_) {
        if (values != first[name]) values = merged(name, first[name], values, condition.doubt);
      }
    }
    return condition;
  }

  Truth run_if(std::span<const Clause> clauses, int line) {
    if (clauses.empty()) return {};
    return branch(
        run_all(clauses.front().condition), line, [&] { return run_all(clauses.front().body); },
        [&] { return deeper(line, [&] { return run_if(clauses.subspan(1), line); }); });
  }

  Truth run_case(const std::string& subject, std::span<const Clause> clauses, int line) {
    if (clauses.empty()) return {};
    Truth is_match{false};
    for (const Word& word : clauses.front().patterns) {
      const std::string pattern = expander_.pattern(word);
      expander_.spend(pattern.size() * subject.size(), line);
      is_match = either(is_match, {matches(pattern, subject),
                                   pattern == "*" ? "" : run_.unknowns.first_mark_in(subject + pattern)});
    }
    return branch(
        is_match, line, [&] { return run_all(clauses.front().body); },
        [&] { return deeper(line, [&] { return run_case(subject, clauses.subspan(1), line); }); });
  }

  Truth run_loop(const Command& loop) {
    const auto round = [&] {
      run_all(loop.children);
      if (flow_ == Flow::next_round) flow_ = Flow::on;
      return Truth();
    };
    Arguments values = expander_.arguments(loop.words);
    if (environment_.contains(loop.name)) values = variables_[loop.name];
    if (loop.kind == Kind::loop && values.empty())
      values = {{run_.unknowns.mark({loop.line, "this loop", loop.name})}};
    for (const Argument& value : values) {
      if (flow_ != Flow::on) break;
      run_.unknowns.blame(value.text, loop.name);
      variables_[loop.name] = {value};
      branch({.doubt = run_.unknowns.first_mark_in(value.text)}, loop.line, round, [] { return Truth(); });
    }
    if (flow_ == Flow::out_of_loop) flow_ = Flow::on;
    return {};
  }

  void assign(const Assignment& assignment) {
    Arguments values = assignment.is_array
                           ? expander_.arguments(assignment.values)
                           : Arguments{{expander_.text(assignment.values.front()), assignment.line}};
    if (!assignment.is_array && Unknowns::any_in(values.front().text)) {
      run_.unknowns.blame(values.front().text, assignment.name);
      if (environment_.contains(assignment.name)) values.front().text = environment_.at(assignment.name);
    }
    Arguments& variable = variables_[assignment.name];
    if (!assignment.appends) variable.clear();
    if (assignment.is_array || variable.empty()) {
      variable.insert(variable.end(), values.begin(), values.end());
    } else {
      variable.front().text += values.front().text;
    }
  }

  /// Also NAME = value, NAME += value and NAME++.
  Truth run_arithmetic(const std::string& written, int line) {
    const std::string name(trim(written).substr(0, length_of_name(trim(written))));
    const std::string_view rest = trim(trim(written).substr(name.size()));
    std::string expression = written;
    if (rest == "++" || rest == "--") expression = fmt::format("{}{}1", name, rest.front());
    if (rest.starts_with('=') && !rest.starts_with("==")) expression = rest.substr(1);
    if (rest.size() > 1 && rest[1] == '=' && rest.substr(0, 1).find_first_of("+-*/%") == 0)
      expression = fmt::format("{}{}({})", name, rest.front(), rest.substr(2));
    const std::string value = expander_.calculate(expression, line);
    if (expression != written) variables_[name] = {{value, line}};
    return {value != "0", run_.unknowns.first_mark_in(value)};
  }

  Truth call(const Command& function, const Arguments& arguments) {
    locals_.emplace_back()["@"] = std::exchange(variables_["@"], {arguments.begin() + 1, arguments.end()});
    Truth result = run_all(function.children);
    if (flow_ == Flow::out_of_function) flow_ = Flow::on;
    for (auto& [name, values] : locals_.back()) variables_[name] = std::move(values);
    locals_.pop_back();
    return result;
  }

  void make_unknown(std::span<const std::string> names, const std::string& setter, int line) {
    for (const std::string& name : names) {
      if (!environment_.contains(name)) variables_[name] = {{run_.unknowns.mark({line, setter, name}), line}};
    }
  }

  Truth shift(std::span<const std::string> operands) {
    Arguments& positional = variables_["@"];
    const bool has_count = !operands.empty() && all_digits(operands.front()) && operands.front().size() < 9;
    const int count = has_count ? std::stoi(operands.front()) : 1;
    if (count > std::ssize(positional)) return {false};
    positional.erase(positional.begin(), positional.begin() + count);
    return {};
  }

  /// Nothing if it is no built-in that matters here.
  std::optional<Truth> run_built_in(const std::vector<std::string>& words, int line) {
    const std::string& name = words.front();
    const std::span<const std::string> operands = std::span(words).subspan(1);
    const std::map<std::string_view, Flow> jumps{{"exit", Flow::out_of_script},
                                                 {"return", Flow::out_of_function},
                                                 {"break", Flow::out_of_loop},
                                                 {"continue", Flow::next_round}};
    const std::set<std::string_view> harmless{":",     "cd",     "declare",  "echo", "export", "local",
                                              "mkdir", "printf", "readonly", "set",  "true",   "ulimit"};
    if (name == "[" || name == "test")
      return evaluate_test(operands.first(operands.size() - (name == "[" && !operands.empty() ? 1 : 0)),
                           false, line, run_.unknowns);
    if (name == "eval") return run_text(fmt::format("{}", fmt::join(operands, " ")), line);
    if (name == "let" && operands.size() == 1) return run_arithmetic(operands.front(), line);
    if (jumps.contains(name)) {
      flow_ = jumps.at(name);
      if (name == "exit") run_.exit_line = line;
      return Truth{operands.empty() || operands.front() == "0"};
    }
    if (name == "shift") return shift(operands);
    if (name == "source" || name == ".") {
      run_.lines_that_source.push_back(line);
    } else if (name == "unset") {
      for (const std::string& operand : operands) variables_.erase(operand);
    } else if (name == "set" && !operands.empty() &&
               (operands.front() == "--" || operands.front().find_first_of("+-") != 0)) {
      Arguments& positional = variables_["@"] = {};
      for (const std::string& operand : operands.subspan(operands.front() == "--" ? 1 : 0))
        positional.push_back({operand, line});
    } else if (name == "read" || name == "mapfile" || name == "readarray" || name == "getopts") {
      make_unknown(operands, name, line);
    } else if (name == "printf" && operands.size() > 1 && operands.front() == "-v") {
      make_unknown(operands.subspan(1, 1), name, line);
    } else if (!harmless.contains(name) && name != "false") {
      return std::nullopt;
    }
    return Truth{name != "false"};
  }

  std::map<std::string, std::string> environment_of(const Command& command) {
    std::map<std::string, std::string> environment;
    for (const std::string& name : exported_) {
      const auto variable = variables_.find(name);
      const bool is_set = variable != variables_.end() && variable->second.size() == 1;
      if (is_set) environment[name] = variable->second.front().text;
      expander_.spend(name.size() + (is_set ? environment[name].size() : 0), command.line);
    }
    for (const Assignment& assignment : command.assignments) {
      if (!assignment.is_array) environment[assignment.name] = expander_.text(assignment.values.front());
    }
    return environment;
  }

  Truth run_simple(const Command& command) {
    const Arguments arguments = expander_.arguments(command.words);
    std::vector<std::string> words;
    for (const Argument& argument : arguments) words.push_back(argument.text);
    const bool is_local = !words.empty() && words.front() == "local" && !locals_.empty();
    const bool declares = words.empty() || is_local || words.front() == "export" ||
                          words.front() == "declare" || words.front() == "readonly";
    for (const Assignment& assignment : command.assignments) {
      if (is_local) locals_.back().try_emplace(assignment.name, variables_[assignment.name]);
      // Before a program, it only sets that program's environment.
      if (declares || functions_.contains(words.front())) assign(assignment);
    }
    if (words.empty()) return {};
    if (words.front() == "export") {
      exported_.insert(words.begin() + 1, words.end());
      for (const Assignment& assignment : command.assignments) exported_.insert(assignment.name);
    }
    if (const auto function = functions_.find(words.front()); function != functions_.end())
      return call(*function->second, arguments);
    if (std::optional<Truth> result = run_built_in(words, command.line)) return *std::move(result);
    // As in `srun bash -c "..."`.
    for (std::size_t i = 2; i < words.size(); ++i) {
      if (words[i - 2].ends_with("sh") && words[i - 1].starts_with('-') && words[i - 1].ends_with('c'))
        return in_subshell(command.line, [&] { return run_text(words[i], arguments[i].line); });
    }
    run_.invocations.push_back({arguments, doubt_, environment_of(command)});
    return {.doubt = run_.unknowns.mark(
                {command.line, fmt::format("whether {} succeeds", run_.unknowns.as_written(words.front()))})};
  }

  Truth in_subshell(int line, const std::function<Truth()>& body) {
    Variables saved = saved_variables(line);
    Truth result = body();
    variables_.swap(saved);
    flow_ = Flow::on;
    return result;
  }

  Truth run_test(const Command& test) {
    std::vector<std::string> words;
    for (const Word& word : test.words) {
      const bool is_pattern =
          !words.empty() && (words.back() == "==" || words.back() == "=" || words.back() == "!=");
      words.push_back(is_pattern ? expander_.pattern(word) : expander_.text(word));
      expander_.spend(
          is_pattern && words.size() > 2 ? words.back().size() * words[words.size() - 3].size() : 0,
          test.line);
    }
    return evaluate_test(words, true, test.line, run_.unknowns);
  }

  Truth run_joined(const Command& command) {
    const Truth left = run(command.children.front());
    const bool needs_both = command.kind == Kind::both;
    Truth right = left;
    branch(
        {left.holds == needs_both, left.doubt}, command.line,
        [&] { return right = run_all(std::span(command.children).last(1)); }, [] { return Truth(); });
    return needs_both ? both(left, right) : either(left, right);
  }

  Truth deeper(int line, const std::function<Truth()>& body) {
    if (++depth_ > kDeepestCalls)
      throw InvalidInput({source_, line, 1}, "", "commands call each other too deeply for a launch script");
    expander_.spend(0, line);
    Truth result = body();
    --depth_;
    return result;
  }

  Truth run(const Command& command) {
    return deeper(command.line, [&]() -> Truth {
      switch (command.kind) {
        case Kind::simple: return run_simple(command);
        case Kind::test: return run_test(command);
        case Kind::arithmetic: return run_arithmetic(expander_.text(command.words.front()), command.line);
        case Kind::group: return run_all(command.children);
        case Kind::subshell: return in_subshell(command.line, [&] { return run_all(command.children); });
        case Kind::both:
        case Kind::either: return run_joined(command);
        case Kind::if_chain: return run_if(command.clauses, command.line);
        case Kind::case_of:
          return run_case(run_.unknowns.without_unset(expander_.text(command.words.front())), command.clauses,
                          command.line);
        case Kind::for_each:
        case Kind::loop: return run_loop(command);
        case Kind::function: functions_[command.name] = &command; return {};
        case Kind::negation: break;
      }
      const Truth inner = run_all(command.children);
      return {!inner.holds, inner.doubt};
    });
  }

  std::shared_ptr<const Source> source_;
  const std::map<std::string, std::string>& environment_;
  ScriptRun run_;
  Variables variables_;
  std::set<std::string> exported_;
  Expander expander_;
  std::vector<std::unique_ptr<Commands>> scripts_;  ///< Functions point into them.
  std::map<std::string, const Command*> functions_;
  std::vector<Variables> locals_;  ///< For each call, what its own variables hide.
  Flow flow_ = Flow::on;
  std::string doubt_;
  int depth_ = 0;
};

}  // namespace

ScriptRun interpret(const std::shared_ptr<const Source>& source, std::string_view text, int first_line,
                    const std::map<std::string, std::string>& environment,
                    std::span<const std::string> arguments) {
  return Interpreter(source, environment, arguments).run_script(text, first_line);
}

}  // namespace sim::shell
