// The keys of a placement entry, and how each is read and written.
#include "scenarios/format/placement.h"

namespace sim {
namespace {

constexpr int kMostTokens = 1 << 30;
constexpr int kMostStageLayers = 4096;
constexpr int kMostDraftTokens = 64;
using E = Execution;

template <class Enum>
EnumSet<Enum> read_set(const Field& field) {
  EnumSet<Enum> set;
  for (const Field& item : field.items()) item.attempt([&] { set.insert(parse_enum<Enum>(item.text())); });
  return set;
}

template <class Enum>
Node write_set(EnumSet<Enum> set) {
  Node list = Node::list();
  for (const std::string_view name : names_of(Enum{})) {
    if (set.contains(parse_enum<Enum>(name))) list.items.push_back(Node::text(name));
  }
  return list;
}

void read_offload(const Field& field, E& execution) {
  if (field.node().is_list()) {
    execution.offload = read_set<ModelState>(field);
    return;
  }
  try {
    execution.offload = field.boolean() ? kOffloadAll : Offload();
  } catch (const BadValue&) {
    throw BadValue("expected true, false, or a list such as [weights, gradients, optimizer]");
  }
}

Node write_offload(const E& execution) {
  const Offload offload = execution.offload;
  return offload.empty() || offload == kOffloadAll ? Node::boolean(!offload.empty()) : write_set(offload);
}

void read_recompute(const Field& field, E& execution) {
  if (field.node().is_list()) {
    execution.recompute = {.parts = read_set<LayerPart>(field)};
    return;
  }
  const std::string word = lower_case(trim(field.text()));
  if (word == "full") {
    execution.recompute = {.whole_layers = Recompute::kEveryLayer};
  } else if (word == "selective") {
    execution.recompute = {.parts = {LayerPart::attention}};
  } else if (word.find_first_of("0123456789") != std::string::npos) {
    execution.recompute = {.whole_layers = static_cast<int>(field.count(0, kMostStageLayers))};
  } else if (word != "none") {
    const auto match = closest(word, {{"none", "selective", "full"}});
    throw BadValue("unknown value {}; {}", in_quotes(field.text()),
                   match ? fmt::format("did you mean '{}'?", *match)
                         : "use none, selective, full, a number of layers, or a list such as [norm, mlp]");
  }
}

Node write_recompute(const E& execution) {
  const Recompute& recompute = execution.recompute;
  if (recompute.whole_layers == Recompute::kEveryLayer) return Node::text("full");
  if (recompute.whole_layers > 0) return Node::integer(recompute.whole_layers);
  if (recompute.parts == EnumSet{LayerPart::attention}) return Node::text("selective");
  return recompute.parts.empty() ? Node::text("none") : write_set(recompute.parts);
}

void read_stage_layers(const Field& field, E& execution) {
  if (!field.node().is_list()) {
    const std::string word = lower_case(trim(field.text()));
    if (word != "auto" && word != "even")
      throw BadValue("expected even, auto, or a list such as [7, 9, 9, 7], not {}", in_quotes(field.text()));
    execution.stage_layers.automatic = word == "auto";
    return;
  }
  if (field.node().items.empty()) throw BadValue("list the layers of each stage, such as [7, 9, 9, 7]");
  for (const Field& item : field.items()) {
    item.attempt(
        [&] { execution.stage_layers.listed.push_back(static_cast<int>(item.count(0, kMostStageLayers))); });
  }
}

Node write_stage_layers(const E& execution) {
  if (execution.stage_layers.listed.empty())
    return Node::text(execution.stage_layers.automatic ? "auto" : "even");
  Node list = Node::list();
  for (const int layers : execution.stage_layers.listed) list.items.push_back(Node::integer(layers));
  return list;
}

std::string sync_mode_help() {
  std::vector<std::string> titles;
  for (const Framework* framework : frameworks()) {
    if (framework->habits.on_policy_sync == SyncMode::round_trip) titles.emplace_back(framework->title);
  }
  return "or `round_trip`: the weights also return before training, as in " + one_of(titles);
}

void read_cuda_graph(const Field& field, E& execution) {
  const bool is_count = field.text().find_first_of("0123456789") != std::string::npos;
  if (is_count) execution.largest_graph = static_cast<int>(field.count(0, kMostTokens));
  execution.cuda_graph = is_count ? execution.largest_graph > 0 : field.boolean();
}

Node write_cuda_graph(const E& execution) {
  return execution.largest_graph > 0 ? Node::integer(execution.largest_graph)
                                     : Node::boolean(execution.cuda_graph);
}

const Keys<SyncSetting>& sync_keys() {
  static const std::string mode_help = sync_mode_help();
  static const Keys<SyncSetting> keys{
      value_key({"mode", "`push`", mode_help}, &SyncSetting::mode),
      value_key({"time", "estimated", "the time of each sync and sync_back, with nothing added"},
                &SyncSetting::time),
  };
  return keys;
}

const Keys<GivenCost>& cost_keys() {
  static const Keys<GivenCost> keys{
      value_key({"time", "required", "of one instance"}, &GivenCost::time),
      value_key({"token_time", "none",
                 "for generate, in place of `time`: every running request gains a token in this time, the "
                 "cache is unlimited and prefill is free"},
                &GivenCost::token_time),
      value_key({"static", "0", "memory that the copy holds, per device"}, &GivenCost::static_memory),
      value_key({"active", "0", "memory that an instance adds, per device"}, &GivenCost::active_memory),
  };
  return keys;
}

void read_cost(const Field& field, E& execution) {
  GivenCost& cost = execution.cost.emplace();
  read_keys(field, cost_keys(), cost);
  const bool by_token = field.has("token_time");
  if (!by_token) require_keys(field, {"time"});
  if (by_token && field.has("time"))
    field.at({"time"}).error("time and token_time exclude each other; keep one");
  if (field.ok() && cost.time + cost.token_time == Duration())
    field.at({by_token ? "token_time" : "time"}).error("an RPC's time must be above 0, such as 2s");
}

Node write_cost(const E& execution) {
  if (!execution.cost) return {};
  Node node = write_keys(cost_keys(), *execution.cost);
  node.erase(execution.cost->token_time > Duration() ? "time" : "token_time");
  return node;
}

/// A count of tokens that may be `off`.
Key<E> chunk_key(const KeyInfo& info, int E::*member) {
  return {info,
          [=](const Field& field, E& execution) {
            const std::string word = lower_case(trim(field.text()));
            execution.*member =
                word == "off" || word == "false" ? 0 : static_cast<int>(field.count(1, kMostTokens));
          },
          [=](const E& execution) {
            return execution.*member > 0 ? Node::integer(execution.*member) : Node::text("off");
          }};
}

Key<E> cache_precision_key() {
  Key<E> key = value_key({"kv_precision", "`bf16`", "or `fp16`, `fp8`"}, &E::kv_precision);
  std::erase_if(key.form.choices, [](const std::string& name) {
    return has_4_bits(quantization_of(parse_enum<Precision>(name)));
  });
  key.read = [choices = key.form.choices](const Field& field, E& execution) {
    const std::string word = lower_case(trim(field.text()));
    if (std::ranges::count(choices, word) == 0)
      throw BadValue("unknown value {}; {}", in_quotes(field.text()), suggest(word, choices));
    execution.kv_precision = parse_enum<Precision>(word);
  };
  return key;
}

const Keys<E>& common_keys() {
  static const Keys<E> keys{
      {{"like", "none",
        "start from the keys written in that entry of `placement`, less those that do not apply here"}},
      {{"mesh", "required", R"(`all`, `5`, `0-7`, `"0-3,8-11"`, `[0, 1]`, `"node[0-1]"` or `"node1:0-3"`)"},
       {},
       [](const E& execution) { return Node::text(execution.mesh.to_string()); }},
      value_key({"backend", "`vllm` to generate, else `megatron`",
                 "also `sglang`, `trtllm`, `fsdp`; `megatron` may generate"},
                &E::backend),
      count_key({"tp", "1", "tensor parallelism"}, &E::tp, 1, kMostDevices),
      count_key({"pp", "1", "pipeline stages"}, &E::pp, 1, kMostDevices),
      count_key({"cp", "1", "context parallelism"}, &E::cp, 1, kMostDevices),
      count_key({"dp", "the rest of the mesh", "data parallelism; for generation, replicas"}, &E::dp, 1,
                kMostDevices),
      count_key({"vpp", "1", "virtual stages on each pipeline stage"}, &E::vpp, 1, kMostStageLayers),
      count_key({"ep", "1", "expert parallelism; it adds no devices"}, &E::ep, 1, kMostDevices),
      count_key(
          {"etp", "`tp`", "tensor parallelism of experts; an inference engine uses what `ep` leaves of `tp`"},
          &E::etp, 1, kMostDevices),
      {{"stage_layers", "`even`",
        "a list, or `auto`: the most even split, the embedding and the head counting as a layer each"},
       read_stage_layers,
       write_stage_layers},
      value_key(
          {"precision", "`bf16`", "or `fp16`, `fp8`; for an engine's weights also `mxfp4`, `nvfp4`, `int4`"},
          &E::precision),
      {{"offload", "false",
        "true: the copy leaves the devices between its uses; or a list from `weights`, `gradients`, "
        "`optimizer`"},
       read_offload,
       write_offload},
      {{"sync", "`{mode: push}`", "how a follower gets new weights: a map"},
       [](const Field& field, E& execution) { read_keys(field, sync_keys(), execution.sync); },
       [](const E& execution) { return write_keys(sync_keys(), execution.sync); }},
      {{"cost", "estimated", "a measured profile, used as given: a map"}, read_cost, write_cost},
  };
  return keys;
}

const Keys<E>& pass_keys() {
  static const Keys<E> keys{
      count_key({"micro_batch", "1", "sequences in a micro-batch of one dp replica; the last may be short"},
                &E::micro_batch, 1, kMostSequences),
      count_key({"micro_tokens", "none", "instead, a budget of packed tokens, before cp splits it"},
                &E::micro_tokens, 1, kMostTokens),
      value_key({"padded", "false", "pad every sequence to the `max` lengths instead of packing"},
                &E::padded),
      count_key(
          {"zero", "1; 3 for `fsdp`", "0 shards nothing, 1 the optimizer, 2 also gradients, 3 also weights"},
          &E::zero, 0, 3),
      count_key({"shard_size", "`dp` x `cp`", "devices that ZeRO shards over"}, &E::shard_size, 1,
                kMostDevices),
      value_key({"sequence_parallel", "true", "tp ranks split the tokens between matmuls"},
                &E::sequence_parallel),
      value_key({"flash_attention", "true", "false keeps the scores of every pair of tokens"},
                &E::flash_attention),
      value_key({"overlap", "true", "communication hides behind compute where the backend can"}, &E::overlap),
      value_key({"dp_overlap", "the framework's; else true",
                 "`overlap` also hides the reduction of gradients that ends a step"},
                &E::dp_overlap),
      value_key(
          {"deferred_reduction", "the framework's; else false",
           "FSDP reduces gradients only after a step's last micro-batch, and holds them whole until then"},
          &E::deferred_reduction),
      value_key({"cp_mode", "`ring`", "or `ulysses`"}, &E::cp_mode),
      {{"recompute", "`none`",
        "`selective`, `full`, a number of layers per (virtual) stage, or a list from `attention`, `norm`, "
        "`mlp`, `moe`, `moe_act`"},
       read_recompute,
       write_recompute},
      value_key({"gradient_precision", "`fp32`", "or `bf16`"}, &E::gradient_precision),
      value_key({"fused_loss", "false", "the loss works in place on 16-bit logits, with no fp32 copy"},
                &E::fused_loss),
      chunk_key({"logits_chunk", "`off`", "run the head over slices of so many tokens"}, &E::logits_chunk),
      chunk_key({"mlp_chunk", "`off`", "run MLPs and experts over slices of so many tokens"}, &E::mlp_chunk),
      value_key({"cpu_optimizer", "false",
                 "optimizer state and its step live on the host; under `fsdp` so do the shards, as with "
                 "FSDP2's offload policy"},
                &E::cpu_optimizer),
      value_key({"master_precision", "`fp32`",
                 "or `bf16`: the stored weights, gradients and Adam state are 16-bit"},
                &E::master_precision),
      value_key(
          {"activation_offload", "false", "what the layers save for the backward pass waits on the host"},
          &E::activation_offload),
      {{"fsdp_version", "the framework's; else 2", "1 or 2", {ValueForm::Kind::count, 1, 2}},
       [](const Field& field, E& execution) { execution.fsdp_version = static_cast<int>(field.count(1, 2)); },
       [](const E& execution) {
         return execution.fsdp_version ? Node::integer(*execution.fsdp_version) : Node();
       }},
      value_key(
          {"entropy", "the framework's; else false", "the pass also computes the entropy of every token"},
          &E::entropy),
      value_key({"expandable_segments", "the framework's; else false",
                 "PyTorch's allocator maps pages, and hardly fragments"},
                &E::expandable_segments),
  };
  return keys;
}

const Keys<E>& generate_keys() {
  static const Keys<E> keys{
      number_key({"memory_fraction", "0.9",
                  "the engine's own setting that sizes its KV cache; each engine means something else by it"},
                 &E::memory_fraction, 0.001, 1),
      count_key({"max_sequences", "256", "running requests per replica"}, &E::max_sequences, 1,
                kMostSequences),
      count_key({"max_batched_tokens", "8192, or `max_sequences` if more", "tokens per step of a replica"},
                &E::max_batched_tokens, 1, kMostTokens),
      count_key(
          {"max_model_len", "longest prompt + longest response", "the cache must hold one such sequence"},
          &E::max_model_len, 1, kMostTokens),
      cache_precision_key(),
      {{"cuda_graph", "true",
        "false launches every kernel from the host; a count is the largest batch that has a graph"},
       read_cuda_graph,
       write_cuda_graph},
      value_key({"prefix_cache", "true", "samples of one prompt share its prefill and cache"},
                &E::prefix_cache),
      value_key(
          {"attention_dp", "false", "attention and its cache split by request over the replica's tp ranks"},
          &E::attention_dp),
      count_key({"attention_tp", "1",
                 "with `attention_dp`, so many ranks share a request and split its heads: SGLang's `tp_size` "
                 "/ `dp_size`, or vLLM's `tensor_parallel_size`"},
                &E::attention_tp, 1, kMostDevices),
      value_key({"routing", "the framework's; else `split`",
                 "how requests reach replicas: `split` into runs of whole prompts, `round_robin` or "
                 "`least_loaded`"},
                &E::routing),
      value_key({"async_scheduling", "the release's",
                 "the engine prepares each step while the device runs the one before"},
                &E::async_scheduling),
      value_key({"merged_adapters", "the framework's; else false",
                 "a sync adds LoRA's adapters into the weights, so the engine gets all the weights and holds "
                 "no adapters"},
                &E::merged_adapters),
      count_key({"draft_tokens", "0", "speculative decoding: tokens drafted for each sequence in a step"},
                &E::draft_tokens, 0, kMostDraftTokens),
      number_key({"draft_acceptance", "required with `draft_tokens`",
                  "chance that a draft is accepted, if those before it were"},
                 &E::draft_acceptance, 0, 1),
  };
  return keys;
}

}  // namespace

Mesh read_mesh(const Field& field, MeshParser& meshes) {
  std::vector<std::string> parts;
  for (const Field& item : field.items()) parts.push_back(item.text());
  return meshes.parse(fmt::format("{}", fmt::join(parts, ",")));
}

const Keys<Execution>& placement_keys() {
  static const Keys<E> keys = [] {
    Keys<E> all = common_keys();
    all.insert(all.end(), pass_keys().begin(), pass_keys().end());
    all.insert(all.end(), generate_keys().begin(), generate_keys().end());
    return all;
  }();
  return keys;
}

std::vector<KeySection> placement_sections() {
  return {{"placement.NAME", common_keys()},
          {"placement.NAME.sync", sync_keys()},
          {"placement.NAME.cost", cost_keys()},
          {"placement.NAME (infer and train)", pass_keys()},
          {"placement.NAME (generate)", generate_keys()}};
}

bool applies_to(std::string_view key, RpcType type) {
  return find_key(type == RpcType::generate ? pass_keys() : generate_keys(), key) == nullptr;
}

bool only_for_estimates(std::string_view key) {
  // zero and shard_size also decide which RPCs share a copy.
  return find_key(common_keys(), key) == nullptr && key != "zero" && key != "shard_size";
}

}  // namespace sim
