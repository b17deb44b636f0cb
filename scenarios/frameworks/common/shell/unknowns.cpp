#include "scenarios/frameworks/common/shell/unknowns.h"

#include <charconv>

#include "sim/base/text.h"

namespace sim::shell {

std::string Unknown::explain(std::string_view key) const {
  const std::string_view usual = is_unset ? "nothing sets" : "is known only when the script runs";
  const std::string_view name = variable.empty() ? key : variable;
  return fmt::format("{}, which {}; {}", in_quotes(what), reason.empty() ? usual : reason,
                     name.empty()
                         ? "write its value into the script"
                         : fmt::format("add --env {}={}", name, is_list ? "'ITEM ITEM ...'" : "VALUE"));
}

template <class Replacement>
std::string Unknowns::replace_marks(std::string_view text, Replacement replacement) const {
  std::string replaced;
  for (std::size_t open = 0; (open = text.find(kOpen)) != std::string_view::npos;) {
    const std::size_t close = std::min(text.find(kClose, open), text.size() - 1);
    std::size_t index = 0;
    std::from_chars(text.data() + open + 1, text.data() + close + 1, index);
    replaced += text.substr(0, open);
    if (index < all_.size()) replaced += replacement(index, text.substr(open, close + 1 - open));
    text.remove_prefix(close + 1);
  }
  return replaced.append(text);
}

bool Unknowns::any_unblamed_since(std::size_t count, std::string_view text) const {
  bool any = false;
  replace_marks(text, [&](std::size_t index, std::string_view /*mark*/) {
    any |= index >= count && all_[index].variable.empty();
    return "";
  });
  return any;
}

bool Unknowns::is_surely_filled(std::string_view text) const {
  bool may_be_absent = false;
  const std::string known = replace_marks(text, [&](std::size_t index, std::string_view /*mark*/) {
    may_be_absent |= all_[index].may_be_absent;
    return "";
  });
  return !known.empty() && !may_be_absent;
}

const Unknown* Unknowns::first_in(std::string_view text) const {
  const Unknown* first = nullptr;
  replace_marks(text, [&](std::size_t index, std::string_view /*mark*/) {
    if (first == nullptr || (first->is_unset && !all_[index].is_unset)) first = &all_[index];
    return "";
  });
  return first;
}

std::string Unknowns::first_mark_in(std::string_view text) const {
  const Unknown* first = first_in(text);
  return first == nullptr ? "" : kOpen + std::to_string(first - all_.data()) + kClose;
}

void Unknowns::blame(std::string_view text, const std::string& variable) {
  replace_marks(text, [&](std::size_t index, std::string_view /*mark*/) {
    if (all_[index].variable.empty()) all_[index].variable = variable;
    return "";
  });
}

std::string Unknowns::without_unset(std::string_view text) const {
  return replace_marks(
      text, [&](std::size_t index, std::string_view mark) { return all_[index].is_unset ? "" : mark; });
}

std::string Unknowns::as_written(std::string_view text) const {
  return replace_marks(text, [&](std::size_t index, std::string_view /*mark*/) { return all_[index].what; });
}

}  // namespace sim::shell
