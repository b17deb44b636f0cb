#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace sim {

/// A file, or the text of a command-line option.
struct Source {
  std::string name;
  std::string text;
  std::string folder;  ///< Where the paths in it start from; empty for the current one.
};

/// Lines and columns count from 1. A line of 0 stands for the whole source.
struct Position {
  std::shared_ptr<const Source> source;
  int line = 0;
  int column = 0;
};

struct Diagnostic {
  bool is_error = true;
  Position position;
  std::string path;  ///< Of the key: placement.generate.tp.
  std::string message;

  /// "file:line:column: path: message", then the line with a caret under the place.
  std::string render() const;
};

/// Input that cannot be used. what() renders every error in it, in file order.
class InvalidInput : public std::runtime_error {
 public:
  explicit InvalidInput(const std::vector<Diagnostic>& errors);
  InvalidInput(Position position, std::string path, std::string message);

  const std::vector<Diagnostic>& errors() const { return *errors_; }

 private:
  std::shared_ptr<const std::vector<Diagnostic>> errors_;  ///< Shared, so that copying cannot throw.
};

/// Collects what is wrong with an input, so that the user hears all of it at once.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic);
  /// Whether an error has been reported for `path` or a key below it.
  bool has_error_in(std::string_view path) const;
  /// Throws InvalidInput if there is any error.
  void throw_errors() const;
  const std::vector<Diagnostic>& warnings() const { return warnings_; }

 private:
  std::vector<Diagnostic> errors_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace sim
