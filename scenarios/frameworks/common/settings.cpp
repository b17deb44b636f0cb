#include "scenarios/frameworks/common/settings.h"

#include <utility>

#include "sim/base/document/source.h"
#include "sim/base/quantity_text.h"

namespace sim {
namespace {

constexpr int kMostInterpolations = 200;
constexpr std::size_t kLongestValue = 1 << 16;

bool is_null(std::string_view text) { return text == "null" || text == "None" || text == "???"; }

std::string_view unquoted(std::string_view text) {
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

/// Inside Hydra's quotes, backslashes are escapes only before a quote of that kind, or at the end.
std::string unescaped(std::string_view value) {
  const std::string_view inner = unquoted(value);
  if (inner.size() == value.size()) return std::string(value);
  std::string text;
  std::size_t backslashes = 0;
  for (const char c : value.substr(1)) {
    if (c == value.front()) text.erase(text.size() - (backslashes + 1) / 2);
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  text.pop_back();
  return text;
}

int count_from(int least, std::string_view text) {
  constexpr int kMost = 1 << 24;
  const std::int64_t count = text == "-1" ? -1 : parse_count(text);
  if (count < least || count > kMost) throw BadValue("{} is out of range; use {} to {}", count, least, kMost);
  return static_cast<int>(count);
}

/// Hydra's {a:1,b:2} is YAML but for its spaces. Nothing if it is not a map that can be read.
std::optional<Node> parse_dictionary(std::string_view text) {
  if (!text.starts_with('{') || !text.ends_with('}')) return std::nullopt;
  std::string spaced;
  for (const char c : text) spaced += c == ':' ? ": " : std::string(1, c);
  try {
    return parse_yaml(decode_source("", spaced));
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

/// In a path, each leading dot goes up one level from `key`.
std::string key_referred_to(std::string_view key, std::string_view path) {
  if (!path.starts_with('.')) return std::string(path);
  for (; path.starts_with('.'); path.remove_prefix(1))
    key = key.substr(0, key.find('.') == std::string_view::npos ? 0 : key.rfind('.'));
  return key.empty() ? std::string(path) : fmt::format("{}.{}", key, path);
}

/// These resolvers are not OmegaConf's own, but frameworks register them under these names.
std::optional<std::string> computed(std::string_view resolver, std::string_view first,
                                    std::string_view second) {
  if (!is_number(first) || !is_number(second)) return std::nullopt;
  const double a = parse_number(first);
  const double b = parse_number(second);
  if (resolver == "mul") return fmt::format("{}", a * b);
  if (resolver == "add") return fmt::format("{}", a + b);
  if (resolver == "max") return fmt::format("{}", std::max(a, b));
  if (resolver == "div" && b != 0) return fmt::format("{}", a / b);
  return std::nullopt;
}

}  // namespace

std::string_view key_of_override(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("+~"), word.size()));
  return word.substr(0, word.find('='));
}

std::vector<std::string> Settings::keys() const {
  std::vector<std::string> all;
  all.reserve(values_.size());
  for (const auto& [key, value] : values_) all.push_back(key);
  return all;
}

void Settings::erase_tree(const std::string& key) {
  values_.erase(key);
  values_.erase(values_.lower_bound(key + '.'), values_.lower_bound(key + static_cast<char>('.' + 1)));
}

void Settings::apply_override(std::string_view text, const Position& position) {
  const std::size_t equals = std::min(text.find('='), text.size());
  const std::string key(key_of_override(text));
  const std::string_view value = trim(text.substr(std::min(equals + 1, text.size())));
  if (text.starts_with('~')) {
    erase_tree(key);
  } else if (std::optional<Node> dictionary = parse_dictionary(value)) {
    const auto place = [&](Node& node, const auto& self) -> void {
      node.position = position;
      for (Entry& entry : node.entries) self(entry.value, self);
    };
    place(*dictionary, place);
    add_tree(*dictionary, key);
  } else {
    erase_tree(key);
    values_[key] = {unescaped(value), position};
  }
}

void Settings::add_tree(const Node& tree, const std::string& prefix) {
  if (!tree.is_map()) values_[prefix] = {tree.is_null() ? "null" : flow_text(tree), tree.position};
  for (const Entry& entry : tree.entries)
    add_tree(entry.value, prefix.empty() ? entry.key : prefix + '.' + entry.key);
}

bool Settings::has(std::string_view key) const {
  const auto own = values_.find(key);
  const std::string prefix = std::string(key) + '.';
  const auto below = values_.lower_bound(prefix);
  int steps_left = kMostInterpolations;
  return (own != values_.end() && !is_null(interpolated(own->first, own->second.text, steps_left))) ||
         (below != values_.end() && below->first.starts_with(prefix));
}

std::string Settings::first_of(std::initializer_list<std::string> keys) {
  const auto* given =
      std::find_if(keys.begin(), keys.end(), [&](const std::string& key) { return has(key); });
  for (const std::string& key : keys) raw(key);
  return given != keys.end() ? *given : *keys.begin();
}

/// Gives the value of ${expression} at `key`, if it can be known.
std::optional<std::string> Settings::resolved(const std::string& key, std::string_view expression,
                                              int& steps_left) const {
  const auto value_at = [&](std::string_view path) -> std::optional<std::string> {
    const auto found = values_.find(key_referred_to(key, path));
    if (found == values_.end()) return std::nullopt;
    return interpolated(found->first, found->second.text, steps_left);
  };
  const std::size_t colon = expression.find(':');
  if (colon == std::string_view::npos) return value_at(trim(expression));
  const std::string_view resolver = trim(expression.substr(0, colon));
  const std::size_t comma = expression.find(',', colon);
  const std::string_view first = trim(expression.substr(0, comma).substr(colon + 1));
  std::optional<std::string> second;
  if (comma != std::string_view::npos) second = unquoted(trim(expression.substr(comma + 1)));
  if (resolver == "oc.select") return value_at(first).value_or(second.value_or("null"));
  if (resolver == "oc.env" && environment_) {
    const auto variable = environment_->find(std::string(first));
    return variable != environment_->end() ? variable->second : second;
  }
  return second ? computed(resolver, first, *second) : std::nullopt;
}

/// Resolves OmegaConf's interpolations, the innermost first. What it cannot follow stays.
std::string Settings::interpolated(const std::string& key, std::string text, int& steps_left) const {
  for (std::size_t open = text.rfind("${"); open != std::string::npos;
       open = open == 0 ? std::string::npos : text.rfind("${", open - 1)) {
    const std::size_t close = text.find('}', open);
    if (close == std::string::npos) continue;
    if (--steps_left < 0 || text.size() > kLongestValue)
      throw error_at(key, "its ${...} refers to itself, or expands without end");
    if (const auto value = resolved(key, text.substr(open + 2, close - open - 2), steps_left))
      text.replace(open, close + 1 - open, *value);
  }
  return text;
}

void Settings::expand_references_to_maps() {
  constexpr std::size_t kMostKeysAdded = 1 << 14;
  std::size_t added = 0;
  // A map may itself be a reference, or hold one, so this goes on until nothing changes.
  for (std::size_t before = 1; before != added;) {
    before = added;
    for (const std::string& key : keys()) {
      const Value reference = values_.at(key);
      const std::string_view text = reference.text;
      if (!text.starts_with("${") || text.find_first_of("}:") != text.size() - 1) continue;
      const std::string map = key_referred_to(key, text.substr(2, text.size() - 3)) + '.';
      std::vector<std::string> names;
      for (auto one = values_.lower_bound(map); one != values_.end() && one->first.starts_with(map); ++one)
        names.push_back(one->first.substr(map.size()));
      added += names.size();
      if (added > kMostKeysAdded || key.starts_with(map))
        throw error_at(key, "its ${...} refers to itself, or expands without end");
      if (!names.empty()) values_.erase(key);
      for (const std::string& name : names) {
        Value own{fmt::format("${{{}{}}}", map, name), reference.position};
        // An override below a reference changes the map that it refers to.
        const auto [place, is_new] = values_.try_emplace(fmt::format("{}.{}", key, name), own);
        if (!is_new) values_.at(map + name) = std::exchange(place->second, std::move(own));
      }
    }
  }
}

void Settings::use_environment(std::map<std::string, std::string> variables,
                               std::set<std::string>& consulted) {
  constexpr std::string_view kSign = "${oc.env:";
  for (const auto& [key, value] : values_) {
    const std::string_view text = value.text;
    for (std::size_t sign = text.find(kSign); sign != std::string_view::npos;
         sign = text.find(kSign, sign + 1)) {
      const std::string_view name = text.substr(sign + kSign.size());
      consulted.emplace(trim(name.substr(0, name.find_first_of(",}$"))));
    }
  }
  environment_ = std::move(variables);
}

std::optional<std::string> Settings::raw(const std::string& key) {
  asked_.insert(key);
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  found->second.is_read = true;
  int steps_left = kMostInterpolations;
  std::string text = interpolated(key, found->second.text, steps_left);
  return is_null(text) ? std::nullopt : std::optional(std::move(text));
}

template <class Parse>
auto Settings::parsed(const std::string& key, decltype(std::declval<Parse>()(std::string())) fallback,
                      Parse parse) {
  const std::optional<std::string> text = raw(key);
  if (!text) return fallback;
  if (shell::Unknowns::any_in(*text)) throw unresolved(key, *text);
  try {
    if (text->find("${") != std::string::npos)
      throw BadValue("{} cannot be resolved; add --env {}=VALUE", in_quotes(*text), key);
    return parse(*text);
  } catch (const BadValue& error) {
    throw error_at(key, error.what());
  }
}

std::string Settings::text(const std::string& key, std::string_view fallback) {
  return parsed(key, std::string(fallback), [](const std::string& text) { return text; });
}

void Settings::refuse_map(const std::string& key) const {
  const auto below = values_.lower_bound(key + '.');
  if (!values_.contains(key) && below != values_.end() && below->first.starts_with(key + '.'))
    throw error_at(below->first, fmt::format("expected a number for {}, not a map", key));
}

int Settings::count(const std::string& key, int fallback, int least) {
  refuse_map(key);
  return parsed(key, fallback, [&](const std::string& text) { return count_from(least, text); });
}

int Settings::largest_count(const std::string& key) {
  return parsed(key, 0, [](std::string_view text) {
    if (!text.starts_with('[') || !text.ends_with(']'))
      throw BadValue("expected a list such as [8, 16, 32], not {}", in_quotes(text));
    int largest = 0;
    for (const std::string_view item : split(text.substr(1, text.size() - 2), ',')) {
      if (!trim(item).empty()) largest = std::max(largest, count_from(1, unquoted(trim(item))));
    }
    return largest;
  });
}

double Settings::number(const std::string& key, double fallback) {
  refuse_map(key);
  return parsed(key, fallback, [](const std::string& text) { return parse_number(text); });
}

bool Settings::flag(const std::string& key, bool fallback) {
  return parsed(key, fallback, [](const std::string& text) {
    const std::string word = lower_case(text);
    if (word != "true" && word != "false" && word != "1" && word != "0")
      throw BadValue("expected True or False, not {}", in_quotes(text));
    return word == "true" || word == "1";
  });
}

InvalidInput Settings::error_at(const std::string& key, std::string message) const {
  const auto found = values_.find(key);
  return {found != values_.end() ? found->second.position : Position{source_}, key, std::move(message)};
}

InvalidInput Settings::unresolved(const std::string& what, std::string_view text) const {
  const shell::Unknown unknown =
      unknowns_.first_in(text) != nullptr ? *unknowns_.first_in(text) : shell::Unknown{};
  const bool is_key = what.find(' ') == std::string::npos;
  return {{unknown.source ? unknown.source : source_, unknown.line, 1},
          "",
          fmt::format("{} depends on {}", what, unknown.explain(is_key ? what : ""))};
}

std::vector<std::pair<std::string, std::string>> Settings::unread() const {
  std::vector<std::pair<std::string, std::string>> all;
  for (const auto& [key, value] : values_) {
    int steps_left = kMostInterpolations;
    const std::string text = value.is_read ? "null" : interpolated(key, value.text, steps_left);
    if (!is_null(text)) all.emplace_back(key, unknowns_.as_written(text));
  }
  return all;
}

}  // namespace sim
