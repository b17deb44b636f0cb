#include "scenarios/frameworks/common/shell/braces.h"

#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

/// An atom is one character that is not quoted, or any other part of a word as a whole.
struct Atom {
  char letter = 0;
  const Part* part = nullptr;
};
using Atoms = std::vector<Atom>;

constexpr int kMostBraces = 64;

bool is_padded(std::string_view number) {
  return number.size() > 1 && (number.starts_with('0') || number.starts_with("-0"));
}

/// Gives the items of "1..4", "01..10..3" or "a..e", or none if `text` is no sequence.
std::vector<std::string> sequence_in(Context& context, const std::string& text) {
  const std::vector<std::string_view> fields = split(text, '.');
  if ((fields.size() != 3 && fields.size() != 5) || !fields[1].empty() || !fields[fields.size() - 2].empty())
    return {};
  const auto is_letter = [](std::string_view end) { return end.size() == 1 && is_name(end) && end != "_"; };
  const auto number_in = [](std::string_view end) {
    return integer_in(end.substr(end.starts_with('+') ? 1 : 0));
  };
  const bool has_letters = is_letter(fields[0]) && is_letter(fields[2]);
  const std::optional<std::int64_t> first = has_letters ? fields[0][0] : number_in(fields[0]);
  const std::optional<std::int64_t> last = has_letters ? fields[2][0] : number_in(fields[2]);
  const std::optional<std::int64_t> stride = fields.size() == 5 ? number_in(fields[4]) : 1;
  if (!first || !last || !stride) return {};
  const std::size_t width =
      is_padded(fields[0]) || is_padded(fields[2]) ? std::max(fields[0].size(), fields[2].size()) : 1;
  const std::int64_t step = std::max<std::int64_t>(std::abs(*stride), 1) * (*first <= *last ? 1 : -1);
  std::vector<std::string> items;
  for (std::int64_t item = *first; step > 0 ? item <= *last : item >= *last; item += step) {
    context.spend(0);
    items.push_back(has_letters ? std::string(1, static_cast<char>(item))
                                : fmt::format("{:0{}}", item, width));
  }
  return items;
}

/// Gives the alternatives of the braces that open `atoms`, and the length up to their end. There are none if
/// these braces are only text.
std::pair<std::vector<Atoms>, std::size_t> alternatives_in(Context& context, std::span<const Atom> atoms) {
  context.spend(atoms.size());
  std::vector<Atoms> items(1);
  int depth = 0;
  for (std::size_t i = 1; i < atoms.size(); ++i) {
    const char letter = atoms[i].letter;
    if (depth == 0 && letter == '}' && items.size() > 1) return {items, i + 1};
    if (depth == 0 && letter == '}') {
      std::string text;
      for (const Atom& atom : items.front()) text += atom.letter;
      std::vector<Atoms> counted;
      for (const std::string& item : sequence_in(context, text)) {
        counted.emplace_back();
        for (const char c : item) counted.back().push_back({c, atoms.front().part});
      }
      // Bash looks for a later brace only if nothing in these could have separated items.
      if (!counted.empty() || text.find("..") != std::string::npos || i == 1) return {counted, i + 1};
    }
    if (depth == 0 && letter == ',') {
      items.emplace_back();
    } else {
      items.back().push_back(atoms[i]);
    }
    depth = std::max(0, depth + static_cast<int>(letter == '{') - static_cast<int>(letter == '}'));
  }
  return {};
}

Word word_of(const Atoms& atoms) {
  Word word;
  for (const Atom& atom : atoms) {
    Part* last = word.empty() || word.back().quoted ? nullptr : &word.back();
    // Braces expand first, so $a{1,2} names the variables a1 and a2.
    const bool continues =
        atom.letter != 0 && last != nullptr &&
        (last->kind == Part::Kind::literal ||
         (last->kind == Part::Kind::variable && !last->is_braced && is_name(last->text + atom.letter)));
    if (continues) {
      last->text += atom.letter;
    } else {
      word.push_back(atom.letter != 0 ? Part{.line = atom.part->line, .text = {atom.letter}} : *atom.part);
    }
  }
  return word;
}

void add_expansions(Context& context, const Atoms& atoms, std::size_t from, int depth,
                    std::vector<Word>& words) {
  context.spend(64 * atoms.size());
  if (depth > kMostBraces) context.fail("this word has too many braces");
  for (std::size_t open = from; open < atoms.size(); ++open) {
    if (atoms[open].letter != '{') continue;
    const auto [items, length] = alternatives_in(context, std::span(atoms).subspan(open));
    for (const Atoms& item : items) {
      Atoms one(atoms.begin(), atoms.begin() + open);
      one.insert(one.end(), item.begin(), item.end());
      one.insert(one.end(), atoms.begin() + open + length, atoms.end());
      add_expansions(context, one, open, depth + 1, words);
    }
    if (!items.empty()) return;
  }
  for (const Atom& atom : atoms) context.spend(atom.letter != 0 ? 0 : atom.part->text.size());
  words.push_back(word_of(atoms));
}

}  // namespace

std::vector<Word> expand_braces(Context& context, const Word& word) {
  Atoms atoms;
  for (const Part& part : word) {
    if (part.kind != Part::Kind::literal || part.quoted) {
      atoms.push_back({0, &part});
      continue;
    }
    for (const char c : part.text) atoms.push_back({c, &part});
  }
  std::vector<Word> words;
  add_expansions(context, atoms, 0, 0, words);
  return words;
}

}  // namespace sim::shell
