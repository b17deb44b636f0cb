#include "scenarios/frameworks/common/console_text.h"

#include <algorithm>
#include <utility>

#include <boost/locale/encoding_utf.hpp>

#include "scenarios/frameworks/common/log.h"
#include "scenarios/frameworks/framework.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim {
namespace {

std::string without_controls(std::string_view text) {
  std::string kept;
  kept.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\x1b[")) {
      i = std::min(text.find_first_not_of("0123456789;?", i + 2), text.size());
    } else if (const char c = text[i];
               static_cast<unsigned char>(c) >= ' ' || c == '\n' || c == '\r' || c == '\t') {
      kept += c;
    }
  }
  return kept;
}

bool shows_a_step(const Source& source) {
  return std::ranges::any_of(frameworks(), [&](const Framework* framework) {
    const RunLog log = framework->log_reader ? framework->log_reader->read(source) : RunLog();
    return !log.steps.empty() || log.left_out > 0;
  });
}

/// Gives the start and the size of the first prefix of Ray's, such as "(TaskRunner pid=1, ip=10.0.0.2)". The
/// start is the line's end if there is none.
std::pair<std::size_t, std::size_t> first_ray_prefix(std::string_view line) {
  constexpr std::size_t kLongestSide = 80;
  for (std::size_t pid = line.find("pid="); pid != std::string_view::npos; pid = line.find("pid=", pid + 1)) {
    const std::size_t from = pid - std::min(pid, kLongestSide);
    const std::size_t open = line.substr(from, pid - from).find_last_of("()'\"");
    const std::size_t close = line.substr(pid, kLongestSide).find(')');
    if (open != std::string_view::npos && line[from + open] == '(' && close != std::string_view::npos)
      return {from + open, pid + close + 1 - from - open};
  }
  return {line.size(), 0};
}

/// Gives the size of the string that `text` begins with, quotes included, or npos if it is not closed.
std::size_t size_of_string(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == text.front()) return i + 1;
  }
  return std::string_view::npos;
}

bool is_quote(char c) { return c == '\'' || c == '"'; }

/// Gives what pprint wrote of a piece of output. That is nothing if it is a warning or the like. Within a
/// line pprint puts a space after each comma, so any other text after one was joined to the line.
std::string_view part_of_pprint(std::string_view piece) {
  piece = trim(piece.substr(0, piece.find(" [repeated ")));
  bool has_a_key = false;
  bool has_other_words = false;
  for (std::size_t i = 0; i < piece.size();) {
    std::size_t size = 1;
    if (is_quote(piece[i])) {
      size = size_of_string(piece.substr(i));
      if (size == std::string_view::npos) return {};
      const bool is_key = piece.substr(i + size).starts_with(':');
      if (is_key && i == 0 && piece[i] == '"') return {};  // This is JSON.
      has_a_key |= is_key && !has_other_words;
    } else if (piece[i] == ',' && i + 1 < piece.size() && piece[i + 1] != ' ') {
      piece = piece.substr(0, i + 1);
    } else if (std::string_view("{}[](),: ").find(piece[i]) == std::string_view::npos) {
      const std::string_view word = piece.substr(i, piece.find_first_of("{}[](),: ", i) - i);
      has_other_words |= !is_number(word) && word != "True" && word != "False" && word != "None";
      size = word.size();
    }
    i += size;
  }
  return has_a_key || !has_other_words ? piece : std::string_view();
}

/// Hands out, piece by piece, what one process printed from an offset on. Ray joins the lines of a process's
/// two streams, and puts those of other processes between them.
class OutputOfProcess {
 public:
  OutputOfProcess(std::string_view text, std::size_t offset, const Position& start)
      : later_(text.substr(offset)), number_(start.line), is_pprint_(later_.starts_with("{'")) {
    const std::size_t line_start = text.rfind('\n', offset) + 1;
    for (std::string_view before = text.substr(line_start, offset - std::min(offset, line_start));
         !before.empty();) {
      const auto [at, size] = first_ray_prefix(before);
      if (size > 0) own_ = before.substr(at, size);
      before.remove_prefix(at + size);
    }
    take_line();
    owner_ = own_;
  }

  int line() const { return number_; }

  /// The piece is empty at the end of the text.
  std::string_view next() {
    while (!line_.empty() || !later_.empty()) {
      if (line_.empty()) {
        take_line();
        ++number_;
      }
      const auto [at, size] = first_ray_prefix(line_);
      std::string_view piece = line_.substr(0, at);
      const bool is_own = std::exchange(owner_, line_.substr(at, size)) == own_;
      line_.remove_prefix(at + size);
      // A pasted log keeps its colour codes without their escape character.
      if (piece.starts_with("[0m")) piece.remove_prefix(3);
      piece = is_pprint_ ? part_of_pprint(piece) : trim(piece);
      if (!is_own || piece.empty() || (is_pprint_ && is_another_value(piece))) continue;
      awaits_a_value_ = piece.ends_with(':');
      return piece;
    }
    return {};
  }

 private:
  /// pprint writes a key, its colon and its value one by one, and Ray may end a line after any of them. But a
  /// whole value stands alone only after a colon.
  bool is_another_value(std::string_view piece) const {
    const bool is_whole = piece.find_first_of("{[") == 0 && piece.find_last_of("}]") == piece.size() - 1;
    return !awaits_a_value_ && (is_whole || is_number(piece) || piece == ")");
  }

  void take_line() {
    line_ = later_.substr(0, later_.find('\n'));
    later_.remove_prefix(std::min(line_.size() + 1, later_.size()));
    owner_ = {};
  }

  std::string_view line_;   ///< This is what is left of the current line.
  std::string_view later_;  ///< These are the lines after it.
  std::string_view own_;    ///< This is the process's prefix, if it has one.
  std::string_view owner_;  ///< This prefix stands before `line_`.
  int number_;
  bool is_pprint_;
  bool awaits_a_value_ = true;
};

/// pprint's output: dicts, lists and tuples of strings, numbers and names. It splits a long string into
/// several.
class LiteralParser {
 public:
  LiteralParser(std::shared_ptr<const Source> source, std::size_t offset)
      : source_(std::move(source)),
        start_(position_in(source_, offset)),
        output_(source_->text, offset, start_) {}

  Node whole_value() {
    Node node = value();
    // A line that opened a bracket is lost if more is closed than was opened.
    if (node.is_map() && rest_.find_first_of(",}]") == 0) throw mixed_output();
    return node;
  }

 private:
  InvalidInput mixed_output() const {
    return {{source_, output_.line(), 1},
            "",
            "expected a key and its value; is a line lost, or other output mixed in here?"};
  }

  Node value(int depth = 0) {
    constexpr int kDeepest = 64;
    skip_space();
    if (rest_.empty() || depth > kDeepest)
      throw InvalidInput(start_, "", "the printed value that begins here is cut short; give all of it");
    Node node{.position = {source_, output_.line(), 1}};
    const std::size_t opener = std::string_view("{[(").find(rest_.front());
    if (opener == std::string_view::npos) {
      node.kind = Node::Kind::text;
      node.scalar = scalar();
      return node;
    }
    node.kind = opener == 0 ? Node::Kind::map : Node::Kind::list;
    rest_.remove_prefix(1);
    for (; !take("}])"[opener]); take(',')) {
      Node item = value(depth + 1);
      if (node.is_list()) {
        node.items.push_back(std::move(item));
      } else if (take(':')) {
        node.entries.push_back({item.scalar, value(depth + 1)});
      } else {
        throw mixed_output();
      }
    }
    return node;
  }

  void skip_space() {
    rest_ = trim(rest_);
    if (rest_.empty()) rest_ = output_.next();
  }

  bool take(char sign) {
    skip_space();
    const bool is_here = rest_.starts_with(sign);
    if (is_here) rest_.remove_prefix(1);
    return is_here;
  }

  std::string scalar() {
    std::string text;
    if (!rest_.starts_with('\'') && !rest_.starts_with('"')) {
      text = rest_.substr(0, std::max<std::size_t>(1, rest_.find_first_of(",:}])\n")));
      rest_.remove_prefix(text.size());
      return std::string(trim(text));
    }
    for (; rest_.starts_with('\'') || rest_.starts_with('"'); skip_space()) {
      std::size_t i = 1;
      for (; i < rest_.size() && rest_[i] != rest_.front() && rest_[i] != '\n'; ++i)
        text += rest_[rest_[i] == '\\' && i + 1 < rest_.size() ? ++i : i];
      rest_.remove_prefix(std::min(i + 1, rest_.size()));
    }
    return text;
  }

  std::shared_ptr<const Source> source_;
  Position start_;
  OutputOfProcess output_;
  std::string_view rest_;  ///< This is what is left of the current piece.
};

}  // namespace

std::shared_ptr<const Source> decode_console_text(std::string name, std::string bytes, std::string folder) {
  bytes = boost::locale::conv::utf_to_utf<char>(as_utf8(name, std::move(bytes)));
  auto source = decode_source(std::move(name), without_controls(bytes), std::move(folder));
  // A network file system leaves such holes in a log. In a launch file, settings would be lost with them.
  constexpr std::size_t kShortestHole = 8;
  if (const std::size_t hole = bytes.find(std::string(kShortestHole, '\0'));
      hole != std::string::npos && !shows_a_step(*source)) {
    const auto line = static_cast<int>(std::ranges::count(std::string_view(bytes).substr(0, hole), '\n'));
    throw InvalidInput({source, line + 1, 1}, "",
                       "zero bytes stand here; the file is damaged, or is not a text file");
  }
  return source;
}

Node parse_printed_value(const std::shared_ptr<const Source>& source, std::size_t offset) {
  return LiteralParser(source, offset).whole_value();
}

std::string printed_json(const std::shared_ptr<const Source>& source, std::size_t offset) {
  constexpr std::size_t kLongest = 1 << 16;
  OutputOfProcess output(source->text, offset, position_in(source, offset));
  std::string json;
  std::ptrdiff_t depth = 0;
  for (std::string_view piece = output.next(); !piece.empty() && json.size() < kLongest;
       piece = output.next()) {
    const std::string_view word = piece.substr(0, piece.find(','));
    const bool is_json = piece.find_first_of("\"{}") == 0 || word == "[" || word == "]" || is_number(word) ||
                         word == "true" || word == "false" || word == "null";
    if (!is_json) continue;
    json.append(piece.substr(0, piece.find(" [repeated "))).append("\n");
    depth += std::ranges::count(piece, '{') - std::ranges::count(piece, '}');
    if (depth == 0) return json;
  }
  return "";
}

}  // namespace sim
