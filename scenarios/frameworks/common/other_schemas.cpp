#include "scenarios/frameworks/common/other_schemas.h"

#include <algorithm>
#include <array>

#include "sim/base/text.h"

namespace sim {
namespace {

/// A file of that program has both texts. The second may be empty.
struct SignOfProgram {
  std::string_view program;
  std::string_view first;
  std::string_view second;
  Signs among = Signs::all;
};

constexpr auto kSignsOfPrograms = std::to_array<SignOfProgram>({
    {"EasyR1", "worker.actor.model.model_path=", "", Signs::decisive},
    {"EasyR1", "worker.actor."},
    {"EasyR1", "trainer.main ", " config="},
    {"EasyR1", "\nworker:", "global_batch_size:"},
    {"EasyR1", "micro_batch_size_per_device_for_update", "", Signs::decisive},
    {"ROLL", "\nactor_train:", "\nactor_infer:"},
    {"ROLL", "start_rlvr_"},
    {"ROLL", "start_agentic_pipeline"},
    {"RLinf", "component_placement:"},
    {"Trinity-RFT", "trinity run "},
    {"Trinity-RFT", "\nexplorer:", "\nsynchronizer:"},
    {"ms-swift", "--rlhf_type"},
    {"ms-swift", "\nrlhf_type:"},
    {"LLaMA-Factory", "llamafactory-cli "},
    {"LLaMA-Factory", "\nfinetuning_type:"},
    {"Axolotl", "axolotl train "},
    {"Axolotl", "\nbase_model:", "\nsequence_len:"},
    {"open-instruct", "open_instruct/"},
    {"DeepSpeed-Chat", "--actor_model_name_or_path"},
    {"TRL", "\ntrl grpo "},
    {"TRL", "trl/scripts/"},
    {"TRL", "GRPOConfig(", "trl"},
    {"TRL", "--model_name_or_path", "--num_generations"},
    {"TRL", "\nmodel_name_or_path:", "\nnum_generations:"},
});

}  // namespace

void refuse_other_schema(const std::shared_ptr<const Source>& source, Signs signs) {
  std::string text;
  for (const std::string_view line : split(source->text, '\n')) {
    if (!trim(line).starts_with('#')) text.append("\n").append(line);
  }
  const auto* sign = std::ranges::find_if(kSignsOfPrograms, [&](const SignOfProgram& one) {
    return (signs == Signs::all || one.among == signs) && text.find(one.first) != std::string::npos &&
           text.find(one.second) != std::string::npos;
  });
  if (sign == kSignsOfPrograms.end()) return;
  throw InvalidInput(
      {source}, "",
      fmt::format("this is a file of {}, as {} shows. Its keys and defaults are its own, and no "
                  "importer reads them; `sim init grpo` writes a scenario to fill in",
                  sign->program, in_quotes(trim(sign->first))));
}

}  // namespace sim
