#include "scenarios/frameworks/common/shell/conditions.h"

#include "scenarios/frameworks/common/shell/arithmetic.h"
#include "scenarios/frameworks/common/shell/expansion.h"
#include "scenarios/frameworks/common/shell/text_edits.h"
#include "scenarios/frameworks/common/shell/word_reader.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

constexpr std::size_t kMostWordsOfATest = 200;

/// Gives the sign of arithmetic for -eq and its relatives, and nothing for any other word.
std::string_view arithmetic_sign(std::string_view word) {
  static const std::map<std::string_view, std::string_view> signs{
      {"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"}, {"-le", "<="}, {"-gt", ">"}, {"-ge", ">="}};
  return signs.contains(word) ? signs.at(word) : "";
}

bool compares_text(std::string_view word) { return word == "=" || word == "==" || word == "!="; }

class Tester {
 public:
  Tester(Context& context, ScriptFiles& files) : context_(context), files_(files) {}

  /// Regular expressions, most tests of files and the order of texts are left alone.
  Truth undecided(std::span<const Argument> words) {
    const std::string all = joined(words);
    if (Unknowns::any_in(context_.unknowns.without_unset(all))) return {.doubt = context_.mark_like(all)};
    const Unknown* unset = words.size() == 3 ? context_.unknowns.first_in(all) : nullptr;
    return {.doubt = context_.mark(fmt::format("[ {} ]", context_.unknowns.as_written(all)),
                                   unset != nullptr ? unset->variable : "")};
  }

  Truth is_filled(const Argument& word) {
    const std::string text = context_.unknowns.without_unset(word.text);
    if (!Unknowns::any_in(text) || context_.unknowns.is_surely_filled(text)) return {!text.empty()};
    return {.doubt = context_.mark_like(text)};
  }

  Truth unary(std::span<const Argument> words) {
    const std::string& sign = words[0].text;
    const std::string& operand = words[1].text;
    if (sign == "-n") return is_filled(words[1]);
    if (sign == "-z") return is_filled(words[1]).negated();
    if (sign == "-v" && is_name(operand)) {
      const std::optional<Argument> value = context_.element(operand);
      return {value.has_value(), value && !value->is_one_word ? context_.mark_like(value->text) : ""};
    }
    if ((sign == "-f" || sign == "-e" || sign == "-r") && files_.is_surely_a_script(operand)) return {};
    return undecided(words);
  }

  Truth numbers(std::span<const Argument> words, const std::string& left, const std::string& right) {
    if (!integer_in(left) || !integer_in(right)) return undecided(words);
    const std::string_view sign = arithmetic_sign(words[1].text);
    return {calculate(context_, fmt::format("{} {} {}", *integer_in(left), sign, *integer_in(right))) == "1"};
  }

  /// Follows POSIX, where the count of words decides what each means.
  Truth test(std::span<const Argument> words) {
    if (words.empty()) return {false};
    if (words.size() == 1) return is_filled(words[0]);
    if (words.size() == 3 && !arithmetic_sign(words[1].text).empty())
      return numbers(words, words[0].text, words[2].text);
    if (words.size() == 3 && compares_text(words[1].text)) {
      const std::string left = context_.unknowns.without_unset(words[0].text);
      const std::string right = context_.unknowns.without_unset(words[2].text);
      return Unknowns::any_in(left + right) ? undecided(words)
                                            : Truth{(left == right) != (words[1].text == "!=")};
    }
    // `[ $X = a ]` with an empty X is an error, and so is false.
    if (words.size() == 2 &&
        (compares_text(words[0].text) || (compares_text(words[1].text) && is_name(words[0].text))))
      return {false};
    if (words.size() <= 4 && words[0].text == "!" && (words.size() != 3 || !is_joint(words[1])))
      return is_well_formed(words.subspan(1)) ? test(words.subspan(1)).negated() : undecided(words);
    if (words.size() == 2) return unary(words);
    for (const std::string_view sign : {"-o", "-a"}) {
      const auto joint = std::ranges::find(words, sign, &Argument::text);
      if (joint == words.end()) continue;
      const std::span<const Argument> left(words.begin(), joint);
      const std::span<const Argument> right(joint + 1, words.end());
      if (!is_well_formed(left) || !is_well_formed(right)) break;
      return sign == "-o" ? either(test(left), test(right)) : both(test(left), test(right));
    }
    return undecided(words);
  }

 private:
  static bool is_joint(const Argument& word) { return word.text == "-a" || word.text == "-o"; }

  /// A test that is not fails as a whole, even if it is negated or has an alternative.
  static bool is_well_formed(std::span<const Argument> words) {
    if (const auto joint = std::ranges::find_if(words, is_joint); joint != words.end())
      return is_well_formed({words.begin(), joint}) && is_well_formed({joint + 1, words.end()});
    if (words.empty() || words[0].text == "(" || words[0].text == "!") return false;
    if (words.size() == 1) return !words[0].text.starts_with('-');
    if (words.size() == 2)
      return words[0].text.size() == 2 && words[0].text.starts_with('-') && !integer_in(words[0].text);
    return words.size() == 3 &&
           (compares_text(words[1].text) || (!arithmetic_sign(words[1].text).empty() &&
                                             integer_in(words[0].text) && integer_in(words[2].text)));
  }

  Context& context_;
  ScriptFiles& files_;
};

}  // namespace

Truth both(const Truth& a, const Truth& b) { return a.is(true) || b.is(false) ? b : a; }
Truth either(const Truth& a, const Truth& b) { return a.is(false) || b.is(true) ? b : a; }

Truth evaluate_match(Context& context, const std::string& text, const std::string& pattern) {
  context.spend(pattern.size() * text.size());
  const auto known = [&](const std::string& one) { return context.unknowns.without_unset(one); };
  if (!context.state.options.ignores_case) {
    if (const auto holds = matches(known(pattern), known(text))) return {*holds};
  } else if (is_plain_ascii(known(pattern + text)) && pattern.find("[:") == std::string::npos) {
    if (const auto holds = matches(lower_case(known(pattern)), lower_case(known(text)))) return {*holds};
  }
  return {.doubt =
              Unknowns::any_in(text + pattern) ? context.mark_like(text + pattern) : context.mark(pattern)};
}

Truth evaluate_test(Context& context, ScriptFiles& files, std::span<const Argument> arguments) {
  Tester tester(context, files);
  Arguments words;
  for (Argument word : arguments) {
    // An unquoted variable that nothing sets leaves no word.
    const std::string known = context.unknowns.without_unset(word.text);
    if (!word.is_one_word && known.empty() && arguments.size() == 3 &&
        !arithmetic_sign(arguments[1].text).empty())
      return tester.undecided(arguments);
    if (!word.is_one_word && known.empty()) continue;
    word.is_one_word |= !Unknowns::any_in(known);
    words.push_back(std::move(word));
  }
  if (words.size() > kMostWordsOfATest || first_uncounted(words) != nullptr) return tester.undecided(words);
  return tester.test(words);
}

Truth evaluate_comparison(Context& context, ScriptFiles& files, std::span<const Word> words) {
  Tester tester(context, files);
  Arguments texts;
  for (const Word& word : words) {
    if (texts.size() == 2 && compares_text(texts[1].text)) {
      const Truth is_match = evaluate_match(context, texts[0].text, expand_pattern(context, word));
      return texts[1].text == "!=" ? is_match.negated() : is_match;
    }
    texts.push_back(context.word(expand_text(context, word)));
  }
  if (texts.size() == 1) return tester.is_filled(texts[0]);
  if (texts.size() == 2) return tester.unary(texts);
  if (texts.empty() || arithmetic_sign(texts[1].text).empty()) return tester.undecided(texts);
  const std::string left = calculate(context, texts[0].text);
  const std::string right = calculate(context, texts[2].text);
  if (Unknowns::any_in(left + right)) return {.doubt = context.mark_like(left + right)};
  return tester.numbers(texts, left, right);
}

}  // namespace sim::shell
