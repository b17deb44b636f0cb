#include "scenarios/frameworks/common/shell/merging.h"

#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/word_reader.h"

namespace sim::shell {
namespace {

bool is_a_flag(const Argument& word) { return word.text.starts_with("--") && word.text.size() > 2; }

/// Gives "key=" or "--flag=" for a word that sets one, and otherwise nothing.
std::string key_in(const Argument& word) {
  const std::size_t end = word.text.find_first_of("= \n");
  const std::string key = word.text.substr(0, end);
  const bool has_value = end != std::string::npos && word.text[end] == '=';
  if (Unknowns::any_in(key) || (!has_value && (end != std::string::npos || !is_a_flag(word)))) return "";
  return key + '=';
}

/// Gives the count of words that begin both lists. A flag does not count without all of its values.
std::size_t shared_words(const Arguments& a, const Arguments& b) {
  const std::size_t shared = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto has_more_values = [&](const Arguments& list) {
    return shared < list.size() && !is_a_flag(list[shared]);
  };
  if (!has_more_values(a) && !has_more_values(b)) return shared;
  const auto flag = std::find_if(a.rend() - shared, a.rend(), is_a_flag);
  return flag != a.rend() && flag->text.find('=') == std::string::npos ? a.rend() - flag - 1 : shared;
}

/// Of two lists of settings, each key or flag that they do not share gets an unknown value. So the doubt is
/// an error only if one of those matters.
Arguments unshared_words(const Arguments& a, const Arguments& b, std::size_t shared,
                         const std::string& mark) {
  Arguments words;
  for (const Arguments* list : {&a, &b}) {
    bool follows_flag = false;
    for (const Argument& word : std::span(*list).subspan(shared)) {
      const std::string key = key_in(word);
      if (follows_flag && !is_a_flag(word)) {
        follows_flag = word.is_one_word;
        continue;
      }
      follows_flag = is_a_flag(word) && !key.empty() && word.text.find('=') == std::string::npos;
      Argument unknown{key + mark, word.line, word.source, false};
      if (words.empty() || !(words.back() == unknown)) words.push_back(std::move(unknown));
    }
  }
  return words;
}

Arguments arguments_in(std::string_view text) {
  Arguments words;
  for (const std::string_view word : words_of(text)) words.push_back({std::string(word)});
  return words;
}

class Merger {
 public:
  Merger(Context& context, const std::string& doubt, bool widens)
      : context_(context), doubt_(doubt), widens_(widens) {}

  void add(const State& other) {
    State& state = context_.state;
    for (std::size_t i = 0; i < state.scopes.size(); ++i) add_scope(state.scopes[i], other.scopes[i], i == 0);
    for (const auto& [name, function] : other.functions) state.functions.try_emplace(name, Function{{{}}});
    for (auto& [name, function] : state.functions) {
      const auto theirs = other.functions.find(name);
      Function all = theirs != other.functions.end() ? theirs->second : Function{{{}}};
      if (all == function) continue;
      for (const Definition& own : function.candidates) {
        if (std::ranges::count(all.candidates, own) == 0) all.candidates.push_back(own);
      }
      function = {all.candidates, doubt_};
    }
    if (state.options.expands_braces != other.options.expands_braces)
      context_.fail("whether braces expand after this is known only when the script runs");
    if (state.options.ignores_case != other.options.ignores_case)
      context_.fail("whether patterns ignore case after this is known only when the script runs");
    state.options.drops_unmatched_globs |= other.options.drops_unmatched_globs;
    state.options.expands_aliases |= other.options.expands_aliases;
    state.options.has_an_alias |= other.options.has_an_alias;
    state.options.expands_globs |= other.options.expands_globs;
    state.options.exports_all |= other.options.exports_all;
    state.options.has_pipefail |= other.options.has_pipefail;
    if (!other.unread.empty()) state.unread = other.unread;
    if (state.status.is_known() && !other.status.is(state.status.holds))
      state.status.doubt = other.status.is_known() ? doubt_ : other.status.doubt;
  }

 private:
  void add_scope(Scope& scope, const Scope& other, bool is_global) {
    const Variable absent{.is_inherited = true, .may_be_outer = !is_global};
    for (const auto& [name, variable] : other.variables) scope.variables.try_emplace(name, absent);
    for (auto& [name, own] : scope.variables) {
      const auto found = other.variables.find(name);
      const Variable& theirs = found != other.variables.end() ? found->second : absent;
      if (!(own == theirs)) own = either_variable(name, theirs, own);
    }
  }

  Variable either_variable(const std::string& name, const Variable& a, const Variable& b) {
    if (a.attributes.refers_to != b.attributes.refers_to)
      context_.fail(name + " refers to a variable that is known only when the script runs");
    Variable either = a;
    either.kind = std::max(a.kind, b.kind);
    either.is_exported |= b.is_exported;
    either.may_be_outer |= b.may_be_outer;
    either.is_inherited &= b.is_inherited;
    const bool is_assigned_alike = a.attributes == b.attributes &&
                                   (a.kind == Variable::Kind::table) == (b.kind == Variable::Kind::table);
    if (either.opaque.empty()) either.opaque = b.opaque;
    if (either.opaque.empty() && !is_assigned_alike) either.opaque = context_.mark_like(doubt_);
    either.attributes.is_readonly &= b.attributes.is_readonly;
    if (a.values != b.values || a.keys != b.keys || a.may_be_outer != b.may_be_outer) {
      either.keys.clear();
      either.values = either_values(name, a.values, b.values, either.kind);
    }
    return either;
  }

  Arguments either_values(const std::string& name, const Arguments& a, const Arguments& b,
                          Variable::Kind kind) {
    if (const auto given = context_.environment.find(name);
        given != context_.environment.end() && kind == Variable::Kind::scalar)
      return {context_.word(given->second)};
    if (kind == Variable::Kind::list && a != b) return either_list(name, a, b);
    if (widens_ && a.size() == 1 && is_anything(a.front())) return a;
    const bool is_text = !widens_ && kind == Variable::Kind::scalar && is_name(name) && a != b;
    Argument either = b.empty() ? (a.empty() ? context_.word("") : a.front()) : b.front();
    either.text = is_text ? either_text(context_, joined(a), joined(b), doubt_, name)
                          : context_.mark_like(doubt_, name);
    either.is_one_word = is_text && !a.empty() && !b.empty() && a[0].is_one_word && b[0].is_one_word;
    return {either};
  }

  Arguments either_list(const std::string& name, const Arguments& a, const Arguments& b) {
    if (const auto given = context_.environment.find(name); given != context_.environment.end())
      return arguments_in(given->second);
    const std::size_t equal = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
    if (widens_ && !a.empty() && equal + 1 >= a.size() && is_anything(a.back())) return a;
    const std::size_t shared = shared_words(a, b);
    Arguments words(a.begin(), a.begin() + shared);
    const Arguments rest = widens_ ? Arguments{context_.any_words(context_.mark_like(doubt_))}
                                   : unshared_words(a, b, shared, context_.mark_like(doubt_, "", true));
    words.insert(words.end(), rest.begin(), rest.end());
    return words;
  }

  bool is_anything(const Argument& word) const {
    return !word.is_one_word && Unknowns::is_mark(context_.unknowns.without_unset(word.text));
  }

  Context& context_;
  const std::string& doubt_;
  bool widens_;
};

}  // namespace

std::string either_text(Context& context, const std::string& a, const std::string& b,
                        const std::string& doubt, const std::string& variable) {
  context.spend(8 * (a.size() + b.size()));
  const Arguments own = arguments_in(a);
  const Arguments other = arguments_in(b);
  const std::size_t shared = shared_words(own, other);
  std::string mark = context.mark_like(doubt, variable, true);
  const std::string_view last = shared > 0 ? words_of(a)[shared - 1] : std::string_view(a).substr(0, 0);
  const std::string start(a.data(), last.data() + last.size());
  const Arguments rest = unshared_words(own, other, shared, mark);
  if (rest.empty() || !b.starts_with(start)) return mark;
  return start + (start.empty() ? "" : " ") + joined(rest);
}

void merge(Context& context, State other, const std::string& doubt) {
  if (!context.state.is_reached) {
    context.state = std::move(other);
  } else if (other.is_reached) {
    Merger(context, doubt, false).add(other);
  }
}

bool widen(Context& context, const State& before, const std::string& doubt) {
  Merger(context, doubt, true).add(before);
  const State& after = context.state;
  return after.scopes == before.scopes && after.functions == before.functions &&
         after.options == before.options && after.unread == before.unread &&
         (!before.status.is_known() || after.status.is_known());
}

}  // namespace sim::shell
