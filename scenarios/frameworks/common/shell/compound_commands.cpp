#include <utility>

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/conditions.h"
#include "scenarios/frameworks/common/shell/evaluator.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr int kDeepestCalls = 200;
/// After so many rounds, the rest of a loop counts as an unknown number. A program counts for several.
constexpr std::size_t kMostRounds = 1024;
constexpr std::size_t kRoundsOfAProgram = 8;

}  // namespace

void Evaluator::run_text(std::string_view text, int first_line) {
  context_.spend((20 + context_.environment.size()) * text.size());
  for (const auto& [name, value] : context_.environment) {
    const std::string_view other_use = name == "HOME" ? "~/" : (name == "PWD" ? "pwd" : name.c_str());
    if (text.find(name) != std::string_view::npos || text.find(other_use) != std::string_view::npos)
      mentioned_.insert(name);
  }
  const Script& script = scripts_.emplace_back(parse_script(context_.source, text, first_line));
  for (const int line : script.mended_lines) {
    context_.line = line;
    files_.note(files_.place() +
                " has a blank after its backslash; it is read as continued, but bash would end it");
  }
  run_all(script.commands);
}

void Evaluator::run_all(std::span<const Command> commands) {
  if (commands.empty()) context_.state.status = {};
  for (const Command& command : commands) {
    if (context_.state.is_reached) run(command);
  }
}

void Evaluator::deeper(const Action& body) {
  if (++depth_ > kDeepestCalls) context_.fail("commands call each other too deeply for a launch script");
  context_.spend(depth_);
  body();
  --depth_;
}

void Evaluator::run_if(std::span<const Clause> clauses) {
  if (clauses.empty()) return run_all({});
  const Clause& first = clauses.front();
  if (first.condition.empty()) return run_all(first.body);
  run_all(first.condition);
  flow_.branch(
      context_.state.status, [&] { run_all(first.body); },
      [&] { deeper([&] { run_if(clauses.subspan(1)); }); });
}

void Evaluator::run_clause(const std::string& subject, std::span<const Clause> clauses) {
  run_all(clauses.front().body);
  if (clauses.size() == 1 || !context_.state.is_reached) return;
  if (clauses.front().ending == ";&") deeper([&] { run_clause(subject, clauses.subspan(1)); });
  if (clauses.front().ending == ";;&") deeper([&] { run_case(subject, clauses.subspan(1)); });
}

void Evaluator::run_case(const std::string& subject, std::span<const Clause> clauses) {
  if (clauses.empty()) return run_all({});
  Truth is_match{false};
  for (const Word& word : clauses.front().patterns) {
    if (is_match.is(true)) break;
    const std::string pattern = expand_in_doubt(context_, word, expand_pattern);
    is_match = either(is_match, evaluate_match(context_, subject, pattern));
  }
  flow_.branch(
      is_match, [&] { run_clause(subject, clauses); },
      [&] { deeper([&] { run_case(subject, clauses.subspan(1)); }); });
}

void Evaluator::repeat_unknown_times(const std::string& cause, const Action& round) {
  const std::size_t before = run_.invocations.size();
  flow_.repeat_unknown_times(cause, round, [&] { run_.invocations.resize(before); });
}

void Evaluator::run_for(const Command& loop) {
  if (const Variable* own = context_.find(loop.name); own != nullptr && !own->attributes.refers_to.empty())
    context_.fail("a loop over references is not interpreted");
  Arguments values = expand_arguments(context_, loop.words);
  if (context_.environment.contains(loop.name)) values = {{context_.environment.at(loop.name)}};
  const auto round = [&](const Argument& value) {
    context_.assign(loop.name, value);
    flow_.catching(Flow::Target::next_round, [&] { run_all(loop.children); });
  };
  context_.state.status = {};
  flow_.catching(Flow::Target::after_loop, [&] {
    for (const Argument& value : values) {
      if (!context_.state.is_reached) break;
      if (value.is_one_word) {
        round(value);
        continue;
      }
      // The loop goes on to its next word from the start of any of these rounds.
      const std::string doubt = context_.mark_like(value.text);
      State last;
      repeat_unknown_times(doubt, [&] {
        last = context_.saved();
        round(context_.word(context_.mark_like(doubt)));
      });
      context_.state = std::move(last);
    }
  });
}

void Evaluator::run_while(const Command& loop) {
  const Clause& clause = loop.clauses.front();
  std::string doubt;
  const auto round = [&] {
    const Truth of_last_round = context_.state.status;
    run_all(clause.condition);
    if (doubt.empty()) doubt = context_.state.status.doubt;
    flow_.branch(
        context_.state.status.negated(),
        [&] {
          context_.state.status = of_last_round;
          flow_.jump(Flow::Target::after_loop);
        },
        [&] {
          context_.state.status = {clause.condition.front().kind != Command::Kind::negation};
          flow_.catching(Flow::Target::next_round, [&] { run_all(clause.body); });
        });
    const Truth of_body = context_.state.status;
    run_all(loop.children);
    context_.state.status = of_body;
  };
  context_.state.status = {};
  flow_.catching(Flow::Target::after_loop, [&] {
    const std::size_t before = run_.invocations.size();
    for (std::size_t rounds = 0;
         context_.state.is_reached && doubt.empty() &&
         rounds + kRoundsOfAProgram * (run_.invocations.size() - before) < kMostRounds;
         ++rounds)
      round();
    context_.line = loop.line;
    if (context_.state.is_reached)
      repeat_unknown_times(doubt.empty() ? context_.mark("this loop") : doubt, round);
  });
}

std::string Evaluator::captured(std::optional<std::string> input, const Action& body) {
  Scope streams;
  streams.variables[kOutput].values = {{""}};
  if (input) streams.variables[kInput].values = {{*std::move(input)}};
  std::string printed;
  flow_.with_scope(std::move(streams), [&] {
    flow_.in_subshell(body);
    printed = joined(context_.find(kOutput)->values);
  });
  return printed;
}

void Evaluator::run_pipeline(const Command& pipeline) {
  const Truth before = context_.state.status;
  std::optional<std::string> passed;
  Truth all;
  for (const Command& stage : pipeline.children) {
    context_.state.status = before;
    passed = captured(std::move(passed), [&] { run(stage); });
    all = both(all, context_.state.status);
  }
  context_.print(*passed);
  if (context_.state.options.has_pipefail && context_.state.status.is(true) && !all.is(true))
    context_.state.status = {.doubt = all.is_known() ? context_.mark("whether this pipeline succeeds")
                                                     : all.doubt};
}

std::string Evaluator::substitute(const Part& part) {
  const std::size_t known = context_.unknowns.size();
  const std::size_t invocations = run_.invocations.size();
  substitutions_.push_back(&part);
  const std::string printed = captured(std::nullopt, [&] { run_all(*part.commands); });
  substitutions_.pop_back();
  run_.invocations.resize(invocations);
  context_.line = part.line;
  // $(< FILE) gives the file.
  const bool reads_file =
      part.commands->size() == 1 && part.commands->front().kind == Command::Kind::simple &&
      part.commands->front().words.empty() && !part.commands->front().redirections.empty();
  return reads_file || context_.unknowns.any_unblamed_since(known, printed)
             ? context_.mark(context_.unknowns.as_written(part.text))
             : printed;
}

std::string Evaluator::input_from(const Redirection& redirection) {
  if (redirection.sign == "<(") return substitute(redirection.target.front());
  if (const HereDocument* document = redirection.document.get()) {
    context_.spend(20 * document->text.size());
    if (document->is_quoted) return document->text;
    // Functions may point into what is parsed here.
    Command& kept = scripts_.emplace_back().commands.emplace_back();
    try {
      kept.words.push_back(WordReader(context_.source, document->text, document->line).document());
    } catch (const InvalidInput&) {
      return context_.mark("this here-document");
    }
    return expand_in_doubt(context_, kept.words.front());
  }
  const std::string target = expand_in_doubt(context_, redirection.target);
  if (redirection.sign == "<<<") return target + '\n';
  if (target == "/dev/null") return "";
  const std::string* text = redirection.sign == "<" ? files_.written(target) : nullptr;
  return text != nullptr ? *text : context_.mark("what " + context_.unknowns.as_written(target) + " holds");
}

void Evaluator::redirect_output(const Redirection& redirection, Scope& streams, OutputFile& file) {
  const std::string target = expand_in_doubt(context_, redirection.target);
  const bool is_same_stream = (redirection.sign == ">&" && target == "1") || target == "/dev/stdout";
  const bool is_file =
      redirection.sign != ">&" && !redirection.sign.ends_with('(') && !target.starts_with("/dev/");
  if (redirection.descriptor == 2 && is_same_stream) ++joined_errors_;
  if (redirection.descriptor != 1 && is_file) files_.spoil(target);
  if (redirection.descriptor != 1 || is_same_stream) return;
  const bool is_error = target == "2" || target == "/dev/stderr";
  // Another descriptor, or another program, may lead back to what is being captured.
  if (!is_file && target != "/dev/null" && (!is_error || joined_errors_ > 0))
    context_.print(context_.mark("this redirection"));
  file = {is_file ? target : "", redirection.sign.ends_with(">>")};
  streams.variables[kOutput].values = is_file ? Arguments{{""}} : Arguments{};
}

/// Bash expands a program's redirections in the program's own process, so what they assign may be lost.
void Evaluator::redirected(const Command& command, const Action& body) {
  if (command.redirections.empty()) return body();
  Scope streams;
  OutputFile file;
  const int joined_outside = joined_errors_;
  for (const Redirection& redirection : command.redirections) {
    if (!redirection.variable.empty())
      context_.forget(redirection.variable, context_.mark("this redirection"));
    if (redirection.descriptor == 0 || redirection.sign.starts_with('<')) {
      const std::string input = input_from(redirection);
      if (redirection.descriptor == 0) streams.variables[kInput].values = {{input}};
    } else {
      redirect_output(redirection, streams, file);
    }
  }
  flow_.with_scope(std::move(streams), [&] {
    body();
    if (file.path.empty()) return;
    const bool is_certain = flow_.doubt().empty() && context_.state.is_reached;
    files_.write(file.path,
                 is_certain ? joined(context_.find(kOutput)->values) : context_.mark_like(flow_.doubt()),
                 file.appends);
  });
  joined_errors_ = joined_outside;
}

void Evaluator::run_unredirected(const Command& command) {
  using Kind = Command::Kind;
  Truth& status = context_.state.status;
  switch (command.kind) {
    case Kind::simple: return run_simple(command);
    case Kind::group: return run_all(command.children);
    case Kind::pipeline: return run_pipeline(command);
    case Kind::if_chain: return run_if(command.clauses);
    case Kind::case_of: return run_case(expand_text(context_, command.words.front()), command.clauses);
    case Kind::for_each: return run_for(command);
    case Kind::loop: return run_while(command);
    case Kind::subshell: return flow_.in_subshell([&] { run_all(command.children); });
    case Kind::background:
      flow_.in_subshell([&] { run_all(command.children); });
      context_.print(context_.mark("a command in the background"));
      status = {};
      return;
    case Kind::test:
      status = evaluate_comparison(context_, files_, command.words);
      return note_emptiness_test(command);
    case Kind::arithmetic: {
      const std::string value = calculate(context_, expand_text(context_, command.words.front()));
      status = {value != "0", context_.unknowns.first_mark_in(value)};
      return;
    }
    case Kind::negation:
      run_all(command.children);
      status = status.negated();
      return;
    case Kind::both:
    case Kind::either: {
      const bool needs_both = command.kind == Kind::both;
      run(command.children.front());
      return flow_.branch(
          needs_both ? status : status.negated(),
          [&] {
            if (needs_both) status = {};
            run(command.children.back());
          },
          [&] { status = {!needs_both}; });
    }
    case Kind::function:
      context_.state.functions[command.name] = {{{&command.children.front(), context_.source}}};
      status = {};
      return;
  }
}

void Evaluator::run(const Command& command) {
  context_.line = command.line;
  // A simple command expands its words before it redirects.
  deeper([&] {
    if (command.kind == Command::Kind::simple) return run_unredirected(command);
    redirected(command, [&] { run_unredirected(command); });
  });
}

}  // namespace sim::shell
