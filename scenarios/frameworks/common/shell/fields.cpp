#include "scenarios/frameworks/common/shell/fields.h"

#include <utility>

namespace sim::shell {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\n'; }

bool is_a_glob(std::string_view text, std::size_t first_wildcard) {
  return first_wildcard != std::string_view::npos &&
         text.find_first_of("]*?", first_wildcard) != std::string_view::npos;
}

/// A setting such as key=[1,2], or a list such as [0]*3+[1]*58, is a glob too. But no file has such a name,
/// so bash leaves it as it is.
bool may_name_files(std::string_view text, std::size_t first_wildcard) {
  const bool is_list = text.starts_with('[') &&
                       (text.find_first_of(",+\"'") != std::string_view::npos || text.starts_with("[1]*"));
  return !is_list && !text.starts_with('-') && text.find('=') > first_wildcard &&
         text.find_first_of("|(") == std::string_view::npos;
}

class Splitter {
 public:
  Splitter(Context& context, bool globs, Arguments& fields)
      : context_(context), globs_(globs), fields_(fields) {}

  void add(const Piece& piece, bool is_among_several) {
    context_.spend(piece.value.text.size());
    if (piece.joint) close();
    if (piece.kind == Piece::Kind::expanded) return add_split(piece.value, is_among_several);
    append(piece.value.text, piece.value, piece.kind == Piece::Kind::literal);
    fields_.back().is_one_word &= piece.value.is_one_word;
  }

  void close() {
    if (std::exchange(is_open_, false) && globs_ && is_a_glob(fields_.back().text, wildcard_) &&
        (may_name_files(fields_.back().text, wildcard_) || context_.state.options.drops_unmatched_globs)) {
      Argument& field = fields_.back();
      // A setting keeps its key, so that it is an error only if that matters.
      const std::size_t equals = field.text.find('=');
      const std::string key = equals < wildcard_ ? field.text.substr(0, equals + 1) : "";
      field.text = key + context_.mark(context_.unknowns.as_written(field.text.substr(key.size())));
      field.is_one_word = false;
    }
    wildcard_ = std::string::npos;
  }

 private:
  void append(std::string_view text, const Argument& origin, bool may_glob) {
    if (!std::exchange(is_open_, true)) {
      context_.spend(0);
      fields_.push_back({"", origin.line, origin.source});
    }
    const std::size_t wildcard = may_glob ? text.find_first_of("*?[") : std::string::npos;
    if (wildcard != std::string::npos) wildcard_ = std::min(wildcard_, fields_.back().text.size() + wildcard);
    fields_.back().text += text;
    was_closed_by_blank_ = false;
  }

  void append_unknown(std::string_view mark, const Argument& origin) {
    append(mark, origin, false);
    fields_.back().is_one_word = false;
  }

  void add_split(const Argument& value, bool is_among_several) {
    const std::string separators = context_.separators();
    const auto separates = [&](char c) { return separators.find(c) != std::string::npos; };
    context_.spend(value.text.size() * separators.size() / 8);
    if (Unknowns::any_in(separators)) return append_unknown(context_.mark_like(separators), value);
    // Whether an empty element survives such a split depends on the release of bash.
    if (is_among_several && !std::ranges::all_of(separators, is_blank) &&
        (value.text.empty() || separates(value.text.front()) || separates(value.text.back())))
      return append_unknown(context_.mark("an array that is split at IFS"), value);
    for (std::string_view rest = value.text; !rest.empty();) {
      const std::size_t mark = Unknowns::length_of_mark(rest);
      if (mark > 0) {
        append_unknown(rest.substr(0, mark), value);
      } else if (!separates(rest.front())) {
        append(rest.substr(0, 1), value, true);
      } else if (is_blank(rest.front())) {
        was_closed_by_blank_ |= is_open_;
        close();
      } else {
        if (!is_open_ && !std::exchange(was_closed_by_blank_, false)) append("", value, false);
        close();
      }
      rest.remove_prefix(std::max<std::size_t>(mark, 1));
    }
  }

  Context& context_;
  bool globs_;
  Arguments& fields_;
  bool is_open_ = false;
  bool was_closed_by_blank_ = false;  ///< Then the next separator belongs to the same gap.
  std::size_t wildcard_ = std::string::npos;
};

}  // namespace

void add_fields(Context& context, const Pieces& pieces, bool globs, Arguments& fields) {
  Splitter splitter(context, globs, fields);
  for (std::size_t i = 0; i < pieces.size(); ++i)
    splitter.add(pieces[i], pieces[i].joint || (i + 1 < pieces.size() && pieces[i + 1].joint));
  splitter.close();
}

}  // namespace sim::shell
