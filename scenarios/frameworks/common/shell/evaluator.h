#pragma once

#include "scenarios/frameworks/common/shell/flow.h"
#include "scenarios/frameworks/common/shell/interpreter.h"
#include "scenarios/frameworks/common/shell/script_files.h"

namespace sim::shell {

/// One reading of a script. Each command leaves its status in the context's state.
class Evaluator {
 public:
  /// The variables in `demanded` are set, to values that are unknown.
  Evaluator(const std::shared_ptr<const Source>& source, const Environment& environment, NamedFiles& files,
            const std::set<std::string>& demanded, std::size_t spent);

  ScriptRun run_script(std::string_view text, int first_line, std::span<const std::string> arguments);
  /// Gives the variable whose lack made the script stop, as in `[ -z "$X" ] && exit 1`, if there is one.
  const std::string& lacking() const { return lacking_; }
  std::size_t spent() const { return context_.spent; }

 private:
  using Words = std::span<const Argument>;
  struct OutputFile {
    std::string path;
    bool appends = false;
  };

  // These are in compound_commands.cpp.
  void run_text(std::string_view text, int first_line);
  void run_all(std::span<const Command> commands);
  void run(const Command& command);
  void run_unredirected(const Command& command);
  void deeper(const Action& body);
  void run_if(std::span<const Clause> clauses);
  void run_case(const std::string& subject, std::span<const Clause> clauses);
  void run_clause(const std::string& subject, std::span<const Clause> clauses);
  void run_for(const Command& loop);
  void run_while(const Command& loop);
  void repeat_unknown_times(const std::string& cause, const Action& round);
  void run_pipeline(const Command& pipeline);
  std::string substitute(const Part& part);
  std::string captured(std::optional<std::string> input, const Action& body);
  std::string input_from(const Redirection& redirection);
  void redirect_output(const Redirection& redirection, Scope& streams, OutputFile& file);
  void redirected(const Command& command, const Action& body);

  // These are in simple_commands.cpp.
  void run_simple(const Command& command);
  void run_words(Words words, const Command& command);
  void call(std::span<const Definition> candidates, const std::string& doubt, Words words,
            const Command& command);
  void run_built_in_or_program(Words words, const Command& command);
  void run_jump(Words words);
  void run_trap(Words words);
  void run_source(Words words);
  void run_file(const std::shared_ptr<const Source>& file);
  void note_emptiness_test(const Command& test);

  // These are in child_processes.cpp.
  void run_program(Words words);
  void note_invocation(Words words);
  bool may_be_no_program(Words words);
  void forget_what_it_may_set(Words words);
  bool follow_script(Words words);
  void run_child(Words before, const std::string& name, Words arguments, const Action& body);

  Context context_;
  ScriptFiles files_;
  Flow flow_;
  ScriptRun run_;
  std::deque<Script> scripts_;  ///< Functions point into them.
  std::vector<std::shared_ptr<const Source>> open_files_;
  std::set<std::string> mentioned_;  ///< These are the names of --env that some script has.
  std::string tested_for_emptiness_;
  std::string lacking_;
  int depth_ = 0;
  int calls_ = 0;
  int evals_ = 0;
  int joined_errors_ = 0;  ///< So many of the commands round this one have 2>&1.
  std::vector<const Part*> substitutions_;
};

}  // namespace sim::shell
