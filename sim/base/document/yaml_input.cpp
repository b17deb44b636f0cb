// Builds the tree from yaml-cpp's parser events. Its own tree accepts repeated keys, ignores merges and
// sets no limits.
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include <boost/locale/utf.hpp>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "sim/base/document/limits.h"
#include "sim/base/document/node.h"
#include "sim/base/document/source.h"
#include "sim/base/document/yaml_mistakes.h"
#include "sim/base/text.h"

namespace sim {
namespace {

constexpr std::size_t kMostCopiedNodes = 1'500'000;

/// For the escapes \N and \_, yaml-cpp gives one byte where UTF-8 has two.
std::string with_whole_characters(const std::string& scalar) {
  namespace utf = boost::locale::utf;
  if (scalar.find_first_of("\x85\xA0") == std::string::npos) return scalar;
  std::string whole;
  for (auto next = scalar.begin(); next != scalar.end();) {
    const auto start = next;
    if (*start == '\x85' || *start == '\xA0') whole += '\xC2';
    utf::utf_traits<char>::decode(next, scalar.end());
    whole.append(start, next);
  }
  return whole;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::shared_ptr<const Source> source) : source_(std::move(source)) {}

  Node take_root() { return std::exchange(root_, {}); }
  Position position_of(const YAML::Mark& mark) const { return {source_, mark.line + 1, mark.column + 1}; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    complete({{.position = position_of(mark)}, anchor, nodes_});
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag);
    check_closing_quote(mark);
    if (tag == "?") refuse_no_break_space(source_, mark.pos, value);
    check_indentation(mark);
    const std::size_t before = nodes_;
    // Long text counts for more, or aliases of it could fill memory.
    nodes_ += value.size() / sizeof(Node);
    complete(
        {{.kind = Node::Kind::text, .scalar = with_whole_characters(value), .position = position_of(mark)},
         anchor,
         before});
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw InvalidInput(position_of(mark), "", "this alias refers to something that contains it");
    const Anchored& anchored = found->second;
    if (open_.size() + anchored.depth > kDeepestNesting) throw too_deep(position_of(mark));
    const std::size_t before = nodes_;
    count_copy(anchored.nodes, position_of(mark));
    nodes_ += anchored.nodes;
    complete({anchored.node, YAML::NullAnchor, before, anchored.depth});
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Node::Kind::list, mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Node::Kind::map, mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Pending {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t nodes_before = 0;
    std::size_t depth = 0;
    std::optional<Node> key;
    std::set<std::string> keys;
    std::vector<Node> merged;
    bool is_in_brackets = false;
  };

  struct Anchored {
    Node node;
    std::size_t nodes = 0;
    std::size_t depth = 0;
  };

  void count_copy(std::size_t nodes, const Position& position) {
    copied_ += nodes;
    if (copied_ > kMostCopiedNodes) {
      throw InvalidInput(
          position, "",
          fmt::format("the anchors and aliases expand past the limit of {} values", kMostCopiedNodes));
    }
  }

  void check_tag(const YAML::Mark& mark, const std::string& tag) const {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      throw InvalidInput(position_of(mark), "",
                         fmt::format("the tag {} has no meaning here; remove it", in_quotes(tag)));
    }
  }

  /// yaml-cpp lets an unclosed quote run to the end of the file.
  void check_closing_quote(const YAML::Mark& mark) const {
    const std::string& text = source_->text;
    const auto start = static_cast<std::size_t>(mark.pos);
    if (start >= text.size() || (text[start] != '"' && text[start] != '\'')) return;
    for (std::size_t i = start + 1; i < text.size(); ++i) {
      const bool escape = text[start] == '"' ? text[i] == '\\' : text.compare(i, 2, "''") == 0;
      if (!escape && text[i] == text[start]) return;
      if (escape) ++i;
    }
    throw InvalidInput(position_of(mark), "", "this quote is never closed");
  }

  /// Where indentation gives the structure, yaml-cpp would count a tab as one space.
  void check_indentation(const YAML::Mark& mark) const {
    if (!open_.empty() && !open_.back().is_in_brackets) refuse_tab_before(source_, mark.pos);
  }

  std::string path_to(const std::string& key) const {
    std::string path;
    for (const Pending& parent : open_) {
      if (parent.key) path.append(parent.key->scalar).append(".");
      if (parent.node.is_list()) path.append(std::to_string(parent.node.items.size())).append(".");
    }
    return path + key;
  }

  void open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    check_tag(mark, tag);
    check_indentation(mark);
    if (open_.size() == kDeepestNesting) throw too_deep(position_of(mark));
    const bool is_in_brackets =
        style == YAML::EmitterStyle::Flow || (!open_.empty() && open_.back().is_in_brackets);
    open_.push_back({{.kind = kind, .position = position_of(mark)}, anchor, nodes_, 1});
    open_.back().is_in_brackets = is_in_brackets;
  }

  void close() {
    Pending done = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and an earlier merge over a later.
    for (Node& merged : done.merged) {
      if (!merged.is_map()) throw InvalidInput(merged.position, path_to("<<"), "only maps can be merged");
      for (Entry& entry : merged.entries) {
        if (done.keys.insert(entry.key).second) done.node.entries.push_back(std::move(entry));
      }
    }
    complete(std::move(done));
  }

  void complete(Pending done) {
    ++nodes_;
    if (done.anchor != YAML::NullAnchor) {
      const std::size_t nodes = nodes_ - done.nodes_before;
      count_copy(nodes, done.node.position);
      anchors_[done.anchor] = {done.node, nodes, done.depth};
    }
    if (open_.empty()) {
      root_ = std::move(done.node);
      return;
    }
    Pending& parent = open_.back();
    parent.depth = std::max(parent.depth, done.depth + 1);
    if (parent.node.is_list()) {
      parent.node.items.push_back(std::move(done.node));
    } else if (parent.key) {
      add_entry(parent, *std::exchange(parent.key, std::nullopt), std::move(done.node));
    } else {
      if (!done.node.is_scalar()) throw InvalidInput(done.node.position, "", "a key must be a name");
      if (!parent.keys.insert(done.node.scalar).second) {
        throw InvalidInput(done.node.position, path_to(done.node.scalar),
                           "this key is repeated; keep one of the two");
      }
      parent.key = std::move(done.node);
    }
  }

  static void add_entry(Pending& map, Node key, Node value) {
    // The parser places an empty value at whatever follows it.
    if (value.is_null()) value.position = key.position;
    if (key.scalar != "<<") {
      map.node.entries.push_back({std::move(key.scalar), std::move(value), std::move(key.position)});
    } else if (value.is_list()) {
      map.merged = std::move(value.items);
    } else {
      map.merged.push_back(std::move(value));
    }
  }

  std::shared_ptr<const Source> source_;
  std::vector<Pending> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::size_t nodes_ = 0;
  std::size_t copied_ = 0;
  Node root_;
};

/// yaml-cpp reads a whole flow collection ahead before it reports any of it, so its punctuation is counted
/// first. Some of that may stand in quotes, hence the slack in depth.
void refuse_oversize(const std::shared_ptr<const Source>& source) {
  const std::string& text = source->text;
  std::size_t values = 0;
  std::size_t depth = 0;
  bool line_is_blank = true;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#' && line_is_blank) i = std::min(text.find('\n', i), text.size());
    if (c != ' ' && c != '#') line_is_blank = c == '\n';
    const bool opens = c == '[' || c == '{';
    const bool is_indicator = (c == '-' || c == '?') && (text[i + 1] == ' ' || text[i + 1] == '\n');
    if (opens || is_indicator || c == ',' || c == ':') ++values;
    if (opens) ++depth;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (depth > 64 * kDeepestNesting) throw too_deep(position_in(source, i));
    if (values > kMostValues) throw too_many_values(position_in(source, i));
  }
}

/// JSON writes a character past U+FFFF as two escapes, which yaml-cpp refuses. YAML has one for it.
std::shared_ptr<const Source> with_surrogates_joined(const std::shared_ptr<const Source>& source) {
  const std::string_view text = source->text;
  if (text.find("\\ud8") == std::string_view::npos && text.find("\\uD8") == std::string_view::npos)
    return source;
  const auto surrogate_at = [&](std::size_t at, unsigned first) -> std::optional<unsigned> {
    unsigned unit = 0;
    if (at + 6 > text.size() || !text.substr(at).starts_with("\\u")) return std::nullopt;
    std::from_chars(text.data() + at + 2, text.data() + at + 6, unit, 16);
    return unit >= first && unit < first + 0x400 ? std::optional(unit - first) : std::nullopt;
  };
  auto joined = std::make_shared<Source>(Source{source->name, "", source->folder});
  for (std::size_t at = 0; at < text.size();) {
    const auto high = surrogate_at(at, 0xD800);
    const auto low = surrogate_at(at + 6, 0xDC00);
    const std::size_t length = high && low ? 12 : (text[at] == '\\' ? 2 : 1);
    joined->text += high && low ? fmt::format("\\U{:08X}", 0x10000 + *high * 0x400 + *low)
                                : std::string(text.substr(at, length));
    at += length;
  }
  return joined;
}

}  // namespace

Node parse_yaml(const std::shared_ptr<const Source>& written) {
  refuse_oversize(written);
  const std::shared_ptr<const Source> source = with_surrogates_joined(written);
  refuse_comment_in_json(source);
  std::istringstream stream(source->text);
  TreeBuilder builder(source);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Node root = builder.take_root();
    if (!root.position.source) root.position = {source, 1, 1};
    if (parser.HandleNextDocument(builder)) {
      // A closing --- starts an empty document, which does no harm.
      const Node second = builder.take_root();
      if (!second.is_null() || parser.HandleNextDocument(builder)) {
        throw InvalidInput(second.position, "", "a second document starts here; a file holds one");
      }
    }
    return root;
  } catch (const YAML::Exception& error) {
    throw explain_yaml_error(builder.position_of(error.mark), std::max(error.mark.pos, 0), error.msg);
  }
}

}  // namespace sim
