// See _print_args in Megatron's training/arguments.py. slime has checked and completed the values by then.
#include "scenarios/frameworks/slime/printed_arguments.h"

#include "scenarios/frameworks/common/draft.h"
#include "sim/base/document/source.h"

namespace sim::slime {
namespace {

constexpr std::string_view kTableStart = "------ arguments ------";
constexpr std::string_view kTableEnd = "------ end of arguments ------";

/// Reads "  name ....... value", which may follow any prefix.
std::optional<std::pair<std::string, std::string_view>> row_in(std::string_view line) {
  const std::size_t dots = line.find(" ..");
  const std::size_t end = line.find_first_not_of('.', dots + 1);
  if (dots == std::string_view::npos || end == std::string_view::npos || line[end] != ' ')
    return std::nullopt;
  const std::string_view before = line.substr(0, dots);
  std::string name(before.substr(before.rfind(' ') + 1));
  std::ranges::replace(name, '_', '-');
  return std::pair(name, trim(line.substr(end)));
}

/// A few flags keep their value under another name, or as an object of Python's.
void add_row(const std::string& name, std::string_view value, const Position& position, Settings& settings) {
  if (name == "add-bias-linear" && value == "False")
    return settings.set("disable-bias-linear", "true", position);
  // Colocation turns the two offloads on, and any other switch is off by being absent.
  const bool is_absent = value == "False" ? !name.starts_with("offload-") : value == "None" || value.empty();
  // slime fills in the critic's devices whether or not there is a critic.
  if (is_absent || name.starts_with("critic-num-")) return;
  if (value.starts_with("AttnBackend.")) value.remove_prefix(value.find('.') + 1);
  if (value == "True") value = "true";
  if (value == "torch.bfloat16") value = "bf16";
  settings.set(name == "fp8" ? "fp8-format" : name, std::string(value), position);
}

}  // namespace

bool has_printed_arguments(std::string_view log) {
  return log.find(" rollout_batch_size ..", log.find(kTableStart)) != std::string_view::npos;
}

void add_printed_arguments(const std::shared_ptr<const Source>& log, Settings& settings) {
  const std::string_view text = log->text;
  const std::size_t start = text.find(kTableStart);
  const std::size_t end = text.find(kTableEnd, start);
  int line = 1 + static_cast<int>(std::ranges::count(text.substr(0, start), '\n'));
  if (end == std::string_view::npos)
    throw InvalidInput({log, line, 1}, "", "this table of arguments is cut short");
  for (const std::string_view one : split(text.substr(start, end - start), '\n')) {
    if (const auto row = row_in(one)) add_row(row->first, row->second, {log, line, 1}, settings);
    ++line;
  }
  // Without a cap of their own, prompts get all of the context but a token.
  if (settings.count("rollout-max-prompt-len", 0) + 1 == settings.count("rollout-max-context-len", 0))
    settings.set("rollout-max-prompt-len", "null", {});
}

}  // namespace sim::slime
