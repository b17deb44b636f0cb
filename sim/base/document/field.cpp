#include "sim/base/document/field.h"

#include "sim/base/quantity_text.h"

namespace sim {

Field Field::below(std::string_view key, const Node& node, Position key_position) const {
  Field field(node, *diagnostics_);
  field.path_ = path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  field.key_ = key;
  field.key_position_ = std::move(key_position);
  return field;
}

Field Field::child(const Entry& entry) const { return below(entry.key, entry.value, entry.key_position); }

Field Field::absent(std::string_view key) const {
  static const Node nothing;
  return below(key, nothing, key_position_);
}

Field Field::with(const Node& node) const {
  Field field = *this;
  field.node_ = &node;
  return field;
}

std::optional<Field> Field::find(std::string_view key) const {
  for (const Entry& entry : node_->entries) {
    if (entry.key == key) return child(entry);
  }
  return std::nullopt;
}

Field Field::at(std::initializer_list<std::string_view> keys) const {
  Field field = *this;
  for (const std::string_view key : keys) {
    std::optional<Field> written = field.find(key);
    field = written ? *std::move(written) : field.absent(key);
  }
  return field;
}

BadValue Field::wrong_kind(std::string_view wanted) const {
  if (node_->is_null()) return BadValue("this has no value; give it {}, or remove it", wanted);
  return BadValue("expected {}, not {}", wanted,
                  node_->is_scalar() ? in_quotes(node_->scalar) : (node_->is_map() ? "a map" : "a list"));
}

const std::string& Field::text() const {
  if (!node_->is_scalar()) throw wrong_kind("a single value");
  return node_->scalar;
}

bool Field::boolean() const {
  const std::string word = lower_case(trim(node_->scalar));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  throw wrong_kind("true or false");
}

std::int64_t Field::count(std::int64_t least, std::int64_t most) const {
  const std::int64_t value = parse_count(text());
  if (value < least) throw BadValue("{} is too small; use {} or more", value, least);
  if (value > most) throw BadValue("{} is too large; the limit is {}", value, most);
  return value;
}

std::vector<Field> Field::entries() const {
  if (!node_->is_map()) throw wrong_kind("a map of keys and values");
  std::vector<Field> fields;
  fields.reserve(node_->entries.size());
  for (const Entry& entry : node_->entries) fields.push_back(child(entry));
  return fields;
}

std::vector<Field> Field::items() const {
  if (node_->is_scalar()) return {*this};
  if (!node_->is_list()) throw wrong_kind("a list");
  std::vector<Field> fields;
  fields.reserve(node_->items.size());
  for (const Node& item : node_->items)
    fields.push_back(below(std::to_string(fields.size()), item, item.position));
  return fields;
}

bool Field::attempt(const std::function<void()>& read) const {
  try {
    read();
    return true;
  } catch (const BadValue& problem) {
    error(problem.what());
    return false;
  }
}

// A map may span lines, so it is best found by its key.
const Position& Field::position() const {
  return node_->is_map() || node_->is_null() ? key_position_ : node_->position;
}

void Field::error(std::string message) const {
  diagnostics_->add({true, position(), path_, std::move(message)});
}

void Field::warn(std::string message) const {
  diagnostics_->add({false, key_position_, path_, std::move(message)});
}

void Field::unknown_key(std::span<const std::string> known) const {
  std::string message = "unknown key; " + suggest(key_, known);
  if (node_->is_null() && key_.find(':') != std::string::npos &&
      closest(key_.substr(0, key_.find(':')), known)) {
    message = "YAML needs a space after the colon";
  } else if (node_->is_null() && key_.find_first_of("0123456789") != std::string::npos &&
             !closest(key_, known)) {
    message =
        "inside {}, a comma ends a value; put quotes round a mesh such as \"0-3,8-11\", and write numbers "
        "without commas";
  }
  diagnostics_->add({true, key_position_, path_, std::move(message)});
}

}  // namespace sim
