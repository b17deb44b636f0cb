// Each key of the format is declared once, in a table for its section. The tables drive reading, writing,
// suggestions, the schema and `sim list keys`.
#pragma once

#include <algorithm>
#include <filesystem>

#include "sim/base/document/field.h"
#include "sim/base/quantity_text.h"

namespace sim {

/// What a key takes, as far as a schema can say.
struct ValueForm {
  enum class Kind : std::uint8_t { other, boolean, count, number, choice };

  Kind kind = Kind::other;
  double least = 0;
  double most = 0;
  std::vector<std::string> choices;
};

struct KeyInfo {
  std::string_view name;
  std::string_view fallback;  ///< The default, in words.
  std::string_view help;
  ValueForm form;
};

template <class Owner>
struct Key : KeyInfo {
  /// Absent for a key that the section's own reader handles.
  std::function<void(const Field&, Owner&)> read;
  /// Absent, or giving null, for a key that is not written.
  std::function<Node(const Owner&)> write;
};

template <class Owner>
using Keys = std::vector<Key<Owner>>;

inline void decode(const Field& field, bool& value) { value = field.boolean(); }
inline void decode(const Field& field, std::string& value) { value = field.text(); }
inline void decode(const Field& field, Duration& value) { value = parse_duration(field.text()); }
inline void decode(const Field& field, Bytes& value) { value = parse_bytes(field.text()); }
/// A rate must be positive. One of zero is unknown, and is not written.
void decode(const Field& field, Bandwidth& value);
void decode(const Field& field, FlopRate& value);
template <class Enum>
  requires std::is_enum_v<Enum>
void decode(const Field& field, Enum& value) {
  value = parse_enum<Enum>(field.text());
}
template <class T>
void decode(const Field& field, std::optional<T>& value) {
  decode(field, value.emplace());
}

inline Node encode(bool value) { return Node::boolean(value); }
inline Node encode(const std::string& value) { return value.empty() ? Node() : Node::text(value); }
inline Node encode(Duration value) { return Node::text(exact_text(value)); }
inline Node encode(Bytes value) { return Node::text(exact_text(value)); }
template <class Unit>
Node encode(Rate<Unit> value) {
  return value.per_second > 0 ? Node::text(exact_text(value)) : Node();
}
template <class Enum>
  requires std::is_enum_v<Enum>
Node encode(Enum value) {
  return Node::text(name_of(value));
}
template <class T>
Node encode(const std::optional<T>& value) {
  return value ? encode(*value) : Node();
}

template <class T>
ValueForm form_of(const T& /*value*/) {
  if constexpr (std::is_same_v<T, bool>) return {ValueForm::Kind::boolean};
  if constexpr (std::is_enum_v<T>) return {.kind = ValueForm::Kind::choice, .choices = all_names<T>()};
  return {};
}
template <class T>
ValueForm form_of(const std::optional<T>& /*value*/) {
  return form_of(T());
}

template <class Owner, class T>
Key<Owner> value_key(KeyInfo info, T Owner::*member) {
  info.form = form_of(T());
  return {info, [member](const Field& field, Owner& owner) { decode(field, owner.*member); },
          [member](const Owner& owner) { return encode(owner.*member); }};
}

/// A member below `least` stands for a count that was not given, and is not written.
template <class Owner>
Key<Owner> count_key(KeyInfo info, int Owner::*member, int least, int most) {
  info.form = {ValueForm::Kind::count, 1.0 * least, 1.0 * most};
  return {
      info,
      [=](const Field& field, Owner& owner) { owner.*member = static_cast<int>(field.count(least, most)); },
      [=](const Owner& owner) { return owner.*member < least ? Node() : Node::integer(owner.*member); }};
}

inline constexpr std::string_view kUnlimited = "unlimited";
inline bool is_unlimited(const Field& field) { return lower_case(trim(field.text())) == kUnlimited; }

/// A count that may be `unlimited`, and then is absent.
template <class Owner>
Key<Owner> limit_key(const KeyInfo& info, std::optional<int> Owner::*member, int least) {
  return {info,
          [=](const Field& field, Owner& owner) {
            owner.*member = is_unlimited(field)
                                ? std::nullopt
                                : std::optional(static_cast<int>(field.count(least, 1 << 30)));
          },
          [=](const Owner& owner) {
            return owner.*member ? Node::integer(*(owner.*member)) : Node::text(std::string(kUnlimited));
          }};
}

double number_between(const Field& field, double least, double most);

template <class Owner>
Key<Owner> number_key(KeyInfo info, double Owner::*member, double least, double most) {
  info.form = {ValueForm::Kind::number, least, most};
  return {info, [=](const Field& field, Owner& owner) { owner.*member = number_between(field, least, most); },
          [=](const Owner& owner) { return Node::real(owner.*member); }};
}

template <class Owner>
std::vector<std::string> names_in(const Keys<Owner>& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const KeyInfo& key : keys) names.emplace_back(key.name);
  return names;
}

template <class Owner>
const Key<Owner>* find_key(const Keys<Owner>& keys, std::string_view name) {
  const auto found =
      std::find_if(keys.begin(), keys.end(), [&](const KeyInfo& key) { return key.name == name; });
  return found == keys.end() ? nullptr : &*found;
}

/// Reads every entry of `map`, reporting each that is unknown or wrong. Throws BadValue if it is no map.
template <class Owner>
void read_keys(const Field& map, const Keys<Owner>& keys, Owner& owner) {
  for (const Field& field : map.entries()) {
    const Key<Owner>* key = find_key(keys, field.key());
    if (key == nullptr) {
      field.unknown_key(names_in(keys));
    } else if (key->read) {
      field.attempt([&] { key->read(field, owner); });
    }
  }
}

template <class Owner>
Node write_keys(const Keys<Owner>& keys, const Owner& owner) {
  Node map = Node::map();
  for (const Key<Owner>& key : keys) {
    Node value = key.write ? key.write(owner) : Node();
    if (!value.is_null()) map.set(key.name, std::move(value));
  }
  return map;
}

/// Reports each of `keys` that `map` lacks, unless a misspelling of it has been reported.
void require_keys(const Field& map, std::initializer_list<std::string_view> keys, std::string_view why = "");

/// A path written in `field`, which is relative to the file that it stands in.
std::filesystem::path path_in(const Field& field);

struct KeySection {
  std::string_view path;
  std::vector<KeyInfo> keys;

  template <class Owner>
  KeySection(std::string_view section_path, const Keys<Owner>& table)
      : path(section_path), keys(table.begin(), table.end()) {}
};

}  // namespace sim
