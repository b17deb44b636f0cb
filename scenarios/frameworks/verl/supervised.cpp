// Keys and defaults are those of sft_trainer_engine.yaml in verl at 1dda039.
#include "scenarios/frameworks/verl/supervised.h"

#include "scenarios/frameworks/verl/keys.h"
#include "scenarios/frameworks/verl/passes.h"
#include "scenarios/frameworks/verl/unmodelled.h"
#include "topology/cluster.h"

namespace sim::verl {

void add_fine_tuning(Input& input, Draft& draft, Release release) {
  Settings& s = input.settings;
  const bool is_megatron = s.text("engine", "fsdp") == "megatron";
  const int nodes = s.count(s.first_of({"torchrun.nnodes", "trainer.nnodes"}), 1);
  const int each = s.count(s.first_of({"torchrun.nproc_per_node", "trainer.n_gpus_per_node"}), 1);
  if (std::int64_t{nodes} * each > kMostDevices)
    throw s.error_at("torchrun.nnodes", fmt::format("the limit is {} devices", kMostDevices));
  draft.section("cluster").set("nodes", Node::integer(nodes));
  set_unless(draft.section("cluster"), "devices_per_node", each, 8);

  const int lora_rank = std::max(s.count("model.lora_rank", 0, 0), s.count("model.lora.rank", 0, 0));
  const ModelShape shape = draft.add_model("actor", "model.path", Head::lm, lora_rank);
  draft.set_rpcs("sft", {{{"train", "actor"}}});
  draft.section("workload").set("prompts", Node::integer(s.count("data.train_batch_size", 256)));
  draft.set_example_lengths(s.count("data.max_length", 1024));

  if (!s.has("model.use_remove_padding")) s.apply_override("model.use_remove_padding=True", {});
  Passes passes(s, draft, is_megatron, release, nodes * each, false);
  Node entry = passes.layout({"", "model.", {"engine."}}, shape);
  entry.entries.insert(entry.entries.begin(), {"mesh", Node::text("all")});
  if (!s.has("data.micro_batch_size_per_gpu")) s.apply_override("data.micro_batch_size_per_gpu=4", {});
  passes.size_micro_batch(entry, entry,
                          {s.flag("data.use_dynamic_bsz", true), s.count("data.max_token_len_per_gpu", 8192),
                           "data.micro_batch_size"});
  // Only the RL workers ever passed this on.
  if (s.flag("model.tiled_mlp.enabled", false))
    draft.note("model.tiled_mlp.enabled is left out: verl's SFT trainer ignores it");
  draft.section("placement").set("train", entry);
  std::vector<std::string_view> idle{"^optim$", "^model$", "^optim."};
  if (lora_rank == 0) idle.emplace_back("_modules$");
  list_unknown_keys(input, {config_of(input), release}, draft);
  list_unmodelled(s, idle, draft);
}

}  // namespace sim::verl
