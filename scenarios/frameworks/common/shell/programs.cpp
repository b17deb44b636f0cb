#include "scenarios/frameworks/common/shell/programs.h"

#include "scenarios/frameworks/common/shell/text_edits.h"
#include "sim/base/text.h"

namespace sim::shell {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::string_view program_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool edits_in_place(const Argument& option) {
  const std::string_view text = option.text;
  return text.starts_with("--") ? text.starts_with("--in-place")
                                : text.starts_with('-') && text.find('i') != std::string_view::npos;
}

void add_slurm_option(std::string_view option, std::string_view value,
                      std::map<std::string, std::string>& variables) {
  // A count of devices may follow their type, as in gpu:h100:8.
  const std::string_view last = value.substr(value.rfind(':') + 1);
  const std::string count(all_digits(last) && value.find(',') == std::string_view::npos ? last : "");
  if (is_one_of(option, {"--nodes", "-N"}))
    variables["SLURM_NNODES"] = variables["SLURM_JOB_NUM_NODES"] = count;
  if (option == "--gpus-per-node") variables["SLURM_GPUS_PER_NODE"] = last == value ? count : "";
  if (option == "--gpus-per-node" || (option == "--gres" && value.starts_with("gpu")))
    variables["SLURM_GPUS_ON_NODE"] = count;
}

}  // namespace

bool is_a_shell(std::string_view word) { return is_one_of(program_in(word), {"bash", "sh", "dash", "zsh"}); }

std::span<const Argument> files_changed_by(std::span<const Argument> command) {
  const std::string_view name = program_in(command.front().text);
  const std::span<const Argument> operands = command.subspan(1);
  if (operands.empty() || is_one_of(name, {"tee", "mv", "rm"})) return operands;
  if (is_one_of(name, {"sed", "perl", "yq"}) && std::ranges::any_of(operands, edits_in_place))
    return operands;
  if (is_one_of(name, {"cp", "ln", "install", "rsync", "scp"})) return operands.last(1);
  for (std::size_t i = 0; is_one_of(name, {"curl", "wget"}) && i + 1 < operands.size(); ++i) {
    if (is_one_of(operands[i].text, {"-o", "-O", "--output"})) return operands.subspan(i + 1, 1);
  }
  return {};
}

bool may_withhold(std::span<const Argument> launcher, std::string_view variable) {
  bool starts_afresh = false;
  for (std::size_t i = 0; i < launcher.size(); ++i) {
    const std::string& word = launcher[i].text;
    const std::string_view next = i + 1 < launcher.size() ? launcher[i + 1].text.c_str() : "";
    if (is_one_of(word, {"-e", "--env"}) && next == variable) return false;
    starts_afresh |= is_one_of(program_in(word), {"docker", "podman", "kubectl", "ssh", "sudo", "su"}) ||
                     (program_in(word) == "env" && next.starts_with('-')) ||
                     is_one_of(word, {"--cleanenv", "--containall"}) ||
                     (word.starts_with("--export") && word != "--export=ALL" && next != "ALL");
  }
  return starts_afresh;
}

std::map<std::string, std::string> variables_of_slurm(std::string_view script) {
  std::map<std::string, std::string> variables;
  for (const std::string_view line : split(script, '\n')) {
    // Slurm reads no directive after the first command.
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    if (!line.starts_with("#SBATCH")) continue;
    const std::vector<std::string_view> words = words_of(line.substr(0, line.find('#', 1)));
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string_view option = words[i].substr(0, words[i].starts_with("--") ? words[i].find('=') : 2);
      std::string_view value = words[i].substr(option.size());
      if (value.starts_with('=')) value.remove_prefix(1);
      if (value.empty() && i + 1 < words.size()) value = words[i + 1];
      add_slurm_option(option, value, variables);
    }
  }
  return variables;
}

}  // namespace sim::shell
