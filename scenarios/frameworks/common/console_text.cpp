#include "scenarios/frameworks/common/console_text.h"

#include <algorithm>

#include <boost/locale/encoding_utf.hpp>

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

/// pprint's output: dicts, lists and tuples of strings, numbers and names. It splits a long string into
/// several.
class LiteralParser {
 public:
  LiteralParser(std::shared_ptr<const Source> source, std::size_t offset)
      : source_(std::move(source)),
        rest_(std::string_view(source_->text).substr(offset)),
        start_(position_in(source_, offset)),
        line_(start_.line) {
    const std::string_view before =
        std::string_view(source_->text).substr(offset + 1 - start_.column, start_.column - 1);
    if (const std::size_t pid = before.find(" pid="); pid != std::string_view::npos) {
      const std::size_t open = before.rfind('(', pid);
      if (open != std::string_view::npos) prefix_ = before.substr(open, before.find(')', pid) + 1 - open);
    }
  }

  Node value(int depth = 0) {
    constexpr int kDeepest = 64;
    skip_space();
    if (rest_.empty() || depth > kDeepest)
      throw InvalidInput(start_, "", "the printed value that begins here is cut short; give all of it");
    Node node{.position = {source_, line_, 1}};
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
        throw InvalidInput({source_, line_, 1}, "",
                           "expected a key and its value; is other output mixed in here?");
      }
    }
    return node;
  }

 private:
  void skip_space() {
    while (!rest_.empty() && (rest_.front() == ' ' || rest_.front() == '\t' || rest_.front() == '\n')) {
      const bool ends_line = rest_.front() == '\n';
      rest_.remove_prefix(1);
      line_ += ends_line ? 1 : 0;
      if (!ends_line || prefix_.empty()) continue;
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      const std::size_t own = line.find(prefix_);
      rest_.remove_prefix(own == std::string_view::npos ? line.size() : own + prefix_.size());
    }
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
  std::string_view rest_;
  Position start_;
  int line_;
  std::string_view prefix_;
};

}  // namespace

std::shared_ptr<const Source> decode_console_text(std::string name, std::string bytes, std::string folder) {
  bytes = without_controls(boost::locale::conv::utf_to_utf<char>(as_utf8(name, std::move(bytes))));
  return decode_source(std::move(name), std::move(bytes), std::move(folder));
}

Node parse_printed_value(const std::shared_ptr<const Source>& source, std::size_t offset) {
  return LiteralParser(source, offset).value();
}

}  // namespace sim
