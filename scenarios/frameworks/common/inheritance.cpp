#include "scenarios/frameworks/common/inheritance.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sim/base/text.h"

namespace sim {
namespace {

std::size_t count_values(const Node& node) {
  std::size_t count = 1;
  for (const Node& item : node.items) count += count_values(item);
  for (const Entry& entry : node.entries) count += count_values(entry.value);
  return count;
}

/// Files may name the same parents again and again, so the limits hold for all readings together.
class ConfigParser {
 public:
  Node parse(const std::shared_ptr<const Source>& source, const Position& named_at) {
    constexpr std::size_t kMostBytesAndValues = 4 << 20;
    Node config = parse_yaml(source);
    size_ += source->text.size() + count_values(config);
    if (++readings_ > 1 && (readings_ > NamedFiles::kMostFiles || size_ > kMostBytesAndValues))
      throw InvalidInput(named_at, "defaults",
                         fmt::format("a config may inherit at most {} times, and {} MiB in all",
                                     NamedFiles::kMostFiles, kMostBytesAndValues >> 20));
    if (config.is_null()) return Node::map();
    if (!config.is_map())
      throw InvalidInput(config.position, "", "expected a config, which is a map of keys");
    return config;
  }

 private:
  std::size_t readings_ = 0;
  std::size_t size_ = 0;
};

/// Takes `defaults` out of the config, and gives its entries.
std::vector<Node> take_defaults(Node& config) {
  const Node* found = config.find("defaults");
  const Node defaults = found != nullptr ? *found : Node();
  config.erase("defaults");
  return defaults.is_list() || defaults.is_null() ? defaults.items : std::vector{defaults};
}

/// Gives the map that a value such as ${a.b} stands for, or null.
const Node* map_referred_to(const Node& value, const Node& root) {
  const std::string_view text = value.scalar;
  if (!text.starts_with("${") || !text.ends_with('}')) return nullptr;
  const Node* node = &root;
  for (const std::string_view key : split(text.substr(2, text.size() - 3), '.')) {
    if (node != nullptr) node = node->find(key);
  }
  return node != nullptr && node->is_map() ? node : nullptr;
}

void merge_below(Node& earlier, Node later, const Node& root, std::size_t& copied) {
  constexpr std::size_t kMostValuesCopied = 1 << 18;
  if (later.scalar == "???") return;  // It only says that a value must be given.
  if (const Node* map = later.is_map() ? map_referred_to(earlier, root) : nullptr) {
    copied += count_values(*map);
    if (copied > kMostValuesCopied)
      throw InvalidInput(earlier.position, "", "its ${...} refers to itself, or expands without end");
    earlier = Node(*map);
  }
  if (!earlier.is_map() || !later.is_map()) {
    earlier = std::move(later);
    return;
  }
  std::unordered_map<std::string, std::size_t> places;
  for (const Entry& entry : earlier.entries) places.emplace(entry.key, places.size());
  for (Entry& entry : later.entries) {
    if (const auto place = places.find(entry.key); place != places.end()) {
      merge_below(earlier.entries[place->second].value, std::move(entry.value), root, copied);
    } else {
      earlier.entries.push_back(std::move(entry));
    }
  }
}

void merge_or_replace_sections(Node& earlier, Node later) {
  for (Entry& section : later.entries) {
    const Node* marker = section.value.find("_override_");
    if (marker == nullptr || lower_case(marker->scalar) != "true") continue;
    section.value.erase("_override_");
    earlier.erase(section.key);
  }
  merge_config(earlier, std::move(later));
}

Node with_parents(const std::shared_ptr<const Source>& source, const Position& named_at, int depth,
                  NamedFiles& files, ConfigParser& parser) {
  Node own = parser.parse(source, named_at);
  const std::vector<Node> parents = take_defaults(own);
  if (parents.empty()) return own;
  Node config = Node::map();
  for (const Node& parent : parents) {
    if (!parent.is_scalar()) throw InvalidInput(parent.position, "defaults", "expected the path of a file");
    const auto file =
        files.open(std::filesystem::path(source->folder) / parent.scalar, parent.position, depth + 1);
    merge_or_replace_sections(config, with_parents(file, parent.position, depth + 1, files, parser));
  }
  merge_or_replace_sections(config, std::move(own));
  return config;
}

/// Follows "The Defaults List" and "Packages" in Hydra's manual.
class HydraComposer {
 public:
  HydraComposer(NamedFiles& files, const ShippedConfigs& shipped) : files_(files), shipped_(shipped) {}

  Node compose(const std::shared_ptr<const Source>& source) {
    root_ = source->folder;
    add_file(source, {source}, {});
    for (const auto& [group, choice] : overrides_) {
      if (choice.is_used) continue;
      std::optional<Node> config = shipped_ ? shipped_(choice.wanted) : std::nullopt;
      if (!config)
        throw InvalidInput(choice.wanted.position, "defaults",
                           fmt::format("no config chooses from the group {}, so it cannot be overridden",
                                       in_quotes(choice.wanted.group)));
      merge_config(config_, *std::move(config));
    }
    return std::move(config_);
  }

 private:
  /// Where a file stands among the groups, and where its keys go.
  struct Place {
    std::filesystem::path group;
    std::string package;
    int depth = 0;
  };
  struct Listed {
    HydraDefault wanted;
    std::optional<std::string> package;
    bool is_optional = false;
    bool is_override = false;
    bool is_used = false;
  };

  static Listed parse_entry(const Node& entry) {
    const bool is_group = entry.entries.size() == 1;
    const Node& name = is_group ? entry.entries.front().value : entry;
    if (!name.is_scalar() && !(is_group && name.is_null()))
      throw InvalidInput(entry.position, "defaults", "expected a config's name, or `group: name`");
    Listed listed{{.name = is_group ? name.scalar : "", .position = entry.position}};
    std::string_view head = is_group ? entry.entries.front().key : entry.scalar;
    for (const auto& [word, is_there] : {std::pair<std::string_view, bool*>("override ", &listed.is_override),
                                         {"optional ", &listed.is_optional}}) {
      *is_there = is_group && head.starts_with(word);
      if (*is_there) head = trim(head.substr(word.size()));
    }
    const std::size_t at = head.find('@');
    if (at != std::string_view::npos) listed.package = head.substr(at + 1);
    (is_group ? listed.wanted.group : listed.wanted.name) = head.substr(0, at);
    return listed;
  }

  /// Gives the package that `name` means inside the package `outer`.
  static std::string package_in(const std::string& outer, std::string name) {
    constexpr std::string_view kGlobal = "_global_";
    if (name.starts_with(kGlobal)) return name.substr(kGlobal.size());
    std::ranges::replace(name, '/', '.');
    return name == "_here_" ? outer : outer + '.' + name;
  }

  /// A comment such as "# @package _global_" among the first lines gives a file's package from the top.
  static std::optional<std::string> package_in_header(std::string_view text) {
    constexpr std::string_view kSign = "@package ";
    for (const std::string_view line : split(text, '\n')) {
      if (trim(line).empty()) continue;
      if (!line.starts_with('#')) break;
      if (const std::string_view comment = trim(line.substr(1)); comment.starts_with(kSign))
        return package_in("", std::string(trim(comment.substr(kSign.size()))));
    }
    return std::nullopt;
  }

  /// A path that starts with a slash starts at the root of the groups.
  static std::filesystem::path path_from(const Place& place, const std::filesystem::path& path) {
    return (path.is_absolute() ? path.relative_path() : place.group / path).lexically_normal();
  }

  void add_at(const std::string& package, Node config, const Position& named_at) {
    constexpr int kDeepestPackage = 32;
    const std::vector<std::string_view> keys = split(package, '.');
    if (std::ssize(keys) > kDeepestPackage)
      throw InvalidInput(named_at, "defaults", "this package is nested too deeply");
    for (std::size_t level = keys.size(); level-- > 0;) {
      if (keys[level].empty()) continue;
      Node outer = Node::map();
      outer.set(keys[level], std::move(config));
      config = std::move(outer);
    }
    merge_config(config_, std::move(config));
  }

  void add_file(const std::shared_ptr<const Source>& source, const Position& named_at, const Place& place) {
    Node own = parser_.parse(source, named_at);
    std::vector<Listed> entries;
    for (const Node& entry : take_defaults(own)) entries.push_back(parse_entry(entry));
    const auto is_self = [](const Listed& entry) { return entry.wanted.name == "_self_"; };
    if (std::ranges::count_if(entries, is_self) > 1)
      throw InvalidInput({source}, "defaults", "the list has _self_ more than once");
    if (std::ranges::none_of(entries, is_self)) entries.push_back({{.name = "_self_"}});
    // The outermost file's choice wins, and it is met first.
    for (const Listed& entry : entries) {
      if (entry.is_override) overrides_.try_emplace(choice_key(entry, place), entry);
    }
    for (const Listed& entry : entries) {
      if (is_self(entry)) {
        add_at(place.package, std::exchange(own, Node()), named_at);
      } else if (!entry.is_override) {
        add_entry(entry, place);
      }
    }
  }

  static std::string choice_key(const Listed& entry, const Place& place) {
    return fmt::format("{}@{}", path_from(place, entry.wanted.group).string(), entry.package.value_or(""));
  }

  void add_entry(Listed entry, const Place& place) {
    HydraDefault& wanted = entry.wanted;
    if (const auto choice = overrides_.find(choice_key(entry, place));
        !wanted.group.empty() && choice != overrides_.end()) {
      wanted.name = choice->second.wanted.name;
      choice->second.is_used = true;
    }
    if (wanted.name.empty()) return;  // A group may be left at null.
    const std::filesystem::path written = std::filesystem::path(wanted.group) / wanted.name;
    std::filesystem::path path = path_from(place, written);
    if (path.extension() != ".yaml") path += ".yaml";
    Place inner{.group = path.parent_path(),
                .package = package_in(place.package, entry.package.value_or(written.parent_path().string())),
                .depth = place.depth + 1};
    if (const auto file = files_.find(root_ / path, wanted.position, inner.depth)) {
      if (!entry.package) inner.package = package_in_header(file->text).value_or(inner.package);
      add_file(file, wanted.position, inner);
    } else if (std::optional<Node> config = shipped_ ? shipped_(wanted) : std::nullopt) {
      add_at(inner.package, *std::move(config), wanted.position);
    } else if (!entry.is_optional) {
      files_.open(root_ / path, wanted.position, inner.depth);  // It throws, and names the file.
    }
  }

  NamedFiles& files_;
  const ShippedConfigs& shipped_;
  ConfigParser parser_;
  std::filesystem::path root_;
  std::map<std::string, Listed> overrides_;  ///< By group and package.
  Node config_ = Node::map();
};

}  // namespace

void merge_config(Node& earlier, Node later) {
  std::size_t copied = 0;
  merge_below(earlier, std::move(later), earlier, copied);
}

Node read_with_parents(const std::shared_ptr<const Source>& source, NamedFiles& files) {
  ConfigParser parser;
  return with_parents(source, {source}, 0, files, parser);
}

Node compose_hydra_config(const std::shared_ptr<const Source>& source, NamedFiles& files,
                          const ShippedConfigs& shipped) {
  return HydraComposer(files, shipped).compose(source);
}

}  // namespace sim
