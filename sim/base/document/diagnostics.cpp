#include "sim/base/document/diagnostics.h"

#include <algorithm>

#include "sim/base/text.h"

namespace sim {
namespace {

/// Past this, reading stops: more would not be read, and a huge broken file would take long to refuse.
constexpr std::size_t kMostErrors = 100;
constexpr std::size_t kExcerptMargin = 70;

std::string_view line_of(std::string_view text, int line) {
  for (; line > 1; --line) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find('\n'));
}

/// Moves `offset` back to the start of its character.
std::size_t character_start(std::string_view text, std::size_t offset) {
  offset = std::min(offset, text.size());
  while (offset > 0 && offset < text.size() && display_width(text.substr(offset, 1)) == 0) --offset;
  return offset;
}

std::string excerpt(const Position& position) {
  const std::string_view line = line_of(position.source->text, position.line);
  if (trim(line).empty()) return "";
  const std::size_t at = character_start(line, position.column - 1);
  const std::size_t from = character_start(line, at > kExcerptMargin ? at - kExcerptMargin : 0);
  const std::size_t to = character_start(line, at + kExcerptMargin);
  const std::string before = (from > 0 ? "  ..." : "  ") + printable(line.substr(from, at - from));
  return fmt::format("{}{}{}\n{:{}}^\n", before, printable(line.substr(at, to - at)),
                     to < line.size() ? "..." : "", "", display_width(before));
}

std::string render_all(std::vector<Diagnostic> errors) {
  std::stable_sort(errors.begin(), errors.end(), [](const Diagnostic& a, const Diagnostic& b) {
    return std::pair(a.position.line, a.position.column) < std::pair(b.position.line, b.position.column);
  });
  std::string text;
  for (const Diagnostic& error : errors) text += error.render();
  if (errors.size() >= kMostErrors) text += fmt::format("stopped after {} errors\n", kMostErrors);
  return text;
}

}  // namespace

std::string Diagnostic::render() const {
  std::string text = position.source ? position.source->name + ":" : "";
  if (position.line > 0) text += fmt::format("{}:{}:", position.line, position.column);
  if (!is_error) text += " warning:";
  if (!path.empty()) text += fmt::format(" {}:", path);
  text = printable(trim(fmt::format("{} {}", text, message))) + "\n";
  return is_error && position.source && position.line > 0 ? text + excerpt(position) : text;
}

InvalidInput::InvalidInput(const std::vector<Diagnostic>& errors)
    : std::runtime_error(render_all(errors)), errors_(std::make_shared<std::vector<Diagnostic>>(errors)) {}

InvalidInput::InvalidInput(Position position, std::string path, std::string message)
    : InvalidInput(std::vector{Diagnostic{true, std::move(position), std::move(path), std::move(message)}}) {}

void Diagnostics::add(Diagnostic diagnostic) {
  (diagnostic.is_error ? errors_ : warnings_).push_back(std::move(diagnostic));
  if (errors_.size() >= kMostErrors) throw_errors();
}

bool Diagnostics::has_error_in(std::string_view path) const {
  return std::any_of(errors_.begin(), errors_.end(), [&](const Diagnostic& error) {
    return error.path.starts_with(path) &&
           (error.path.size() == path.size() || error.path[path.size()] == '.');
  });
}

void Diagnostics::throw_errors() const {
  if (!errors_.empty()) throw InvalidInput(errors_);
}

}  // namespace sim
