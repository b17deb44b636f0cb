#include "scenarios/frameworks/slime/model_flags.h"

#include "scenarios/frameworks/common/export.h"
#include "scenarios/frameworks/common/model_lookup.h"

namespace sim::slime {
namespace {

constexpr int kMostLayers = 4096;

/// Says for each layer whether it has experts. The text is a period, or a list such as [0]*3+[1]*58.
std::vector<bool> layers_with_experts(std::string text, int layers) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '(' || c == ')'; });
  const auto count_in = [&](std::string_view digits) {
    if (digits.empty() || digits.size() > 4 || !all_digits(digits))
      throw BadValue("expected a count, or a list such as [0]*3+[1]*58");
    return std::stoi(std::string(digits));
  };
  std::vector<bool> pattern;
  if (!text.starts_with('[')) {
    const int period = std::max(1, count_in(text));
    for (int layer = 0; layer < layers; ++layer) pattern.push_back(layer % period == 0);
    return pattern;
  }
  for (const std::string_view term : split(text, '+')) {
    const std::size_t end = term.find(']');
    if (!term.starts_with('[') || end == std::string_view::npos)
      throw BadValue("expected a list such as [0]*3+[1]*58");
    const std::vector<std::string_view> items = split(term.substr(1, end - 1), ',');
    for (int times = end + 1 < term.size() ? count_in(term.substr(end + 2)) : 1;
         times > 0 && std::ssize(pattern) <= layers; --times) {
      for (const std::string_view item : items) pattern.push_back(count_in(item) > 0);
    }
  }
  if (std::ssize(pattern) != layers) throw BadValue("expected one entry for each of the {} layers", layers);
  return pattern;
}

void set_if(Node& model, std::string_view key, bool holds) {
  if (holds) model.set(key, Node::boolean(true));
}

void add_experts(Settings& s, int layers, int ffn, Node& model) {
  const int experts = s.count("num-experts", 0, 0);
  if (experts == 0) return;
  const int width = s.count("moe-ffn-hidden-size", ffn);
  model.set("experts", Node::integer(experts));
  model.set("top_k", Node::integer(s.count("moe-router-topk", 2)));
  model.set("expert_ffn", Node::integer(width));
  if (const int shared = s.count("moe-shared-expert-intermediate-size", 0, 0); shared > 0) {
    model.set("shared_experts", Node::integer(shared % width == 0 ? shared / width : 1));
    if (shared % width != 0) model.set("shared_expert_ffn", Node::integer(shared));
    set_if(model, "shared_expert_gate", s.flag("moe-shared-expert-gate", false));
  }
  set_if(model, "router_bias", s.flag("moe-router-enable-expert-bias", false));
  try {
    const std::vector<bool> pattern = layers_with_experts(s.text("moe-layer-freq", "1"), layers);
    if (std::is_sorted(pattern.begin(), pattern.end()))
      return set_unless(model, "dense_layers", std::count(pattern.begin(), pattern.end(), false), 0);
    Node& mlps = model.set("mlps", Node::list());
    for (const bool has_experts : pattern)
      mlps.items.push_back(Node::text(has_experts ? "experts" : "dense"));
  } catch (const BadValue& error) {
    throw s.error_at("moe-layer-freq", error.what());
  }
}

/// Gives null if the launch has no such flags, as under FSDP. The defaults are Megatron's.
Node model_of_flags(Settings& s) {
  if (!s.has("num-layers") || !s.has("hidden-size") || !s.has("num-attention-heads")) return {};
  const int layers = s.count("num-layers", 1);
  if (layers > kMostLayers) throw s.error_at("num-layers", fmt::format("expected at most {}", kMostLayers));
  const int hidden = s.count("hidden-size", 1);
  const int heads = s.count("num-attention-heads", 1);
  const bool is_gated = s.flag("swiglu", false);
  const int ffn = s.count("ffn-hidden-size", is_gated ? 8 * hidden / 3 / 64 * 64 : 4 * hidden);
  const int groups = s.count("num-query-groups", 1);
  const int head_width = s.count("kv-channels", hidden / heads);
  const bool has_biases = !s.flag("disable-bias-linear", false);
  const bool has_norms = s.flag("qk-layernorm", false);
  Node model = Node::map({{"layers", Node::integer(layers)},
                          {"hidden", Node::integer(hidden)},
                          {"heads", Node::integer(heads)},
                          {"ffn", Node::integer(ffn)}});
  set_unless(model, "vocab", s.count(s.first_of({"vocab-size", "padded-vocab-size"}), 0), 0);
  const bool has_groups = s.flag("group-query-attention", false);
  if (s.flag("multi-latent-attention", false)) {
    model.set("mla", Node::map({{"q_rank", Node::integer(s.count("q-lora-rank", 0))},
                                {"kv_rank", Node::integer(s.count("kv-lora-rank", 32))},
                                {"nope_dim", Node::integer(s.count("qk-head-dim", 128))},
                                {"rope_dim", Node::integer(s.count("qk-pos-emb-head-dim", 64))},
                                {"v_dim", Node::integer(s.count("v-head-dim", 128))}}));
  } else {
    set_unless(model, "kv_heads", has_groups ? groups : heads, heads);
    model.set("head_dim", Node::integer(head_width));
    set_if(model, "qk_norm", has_norms);
  }
  if (!is_gated) model.set("gated", Node::boolean(false));
  set_if(model, "tied_embeddings", !s.flag("untie-embeddings-and-output-weights", false));
  set_if(model, "qkv_bias", s.flag("add-qkv-bias", false) || has_biases);
  set_if(model, "out_bias", has_biases);
  set_if(model, "mlp_bias", has_biases);
  set_if(model, "attention_gate", s.flag("attention-output-gate", false));
  set_if(model, "post_norms", s.flag(s.first_of({"post-self-attn-layernorm", "post-mlp-layernorm"}), false));
  set_unless(model, "mtp_layers", s.count("mtp-num-layers", 0, 0), 0);
  add_experts(s, layers, ffn, model);
  return model;
}

/// Compares what slime checks against the checkpoint, and the counts of experts and of KV heads.
bool agree_in_width(const Node& flags, const ModelShape& shape) {
  const auto is = [&](std::string_view key, int value, int usual) {
    return flags.find(key) != nullptr ? flags.find(key)->scalar == std::to_string(value) : value == usual;
  };
  return is("hidden", shape.hidden, 0) && is("heads", shape.heads, 0) && is("experts", shape.experts, 0) &&
         (shape.mla || is("kv_heads", shape.kv_heads, shape.heads)) &&
         (shape.experts > 0 ? is("expert_ffn", shape.expert_ffn, 0) : is("ffn", shape.ffn, 0));
}

bool has_layers(const Node& flags, const ModelShape& shape) {
  return flags.find("layers")->scalar == std::to_string(shape.layers);
}

/// Only a preset can tell what a --spec adds, such as recurrent layers. Without one, the flags tell all.
Node model_named(const std::string& name, Node flags, Settings& s, Draft& draft) {
  const ModelShape* alike = first_preset_with(
      [&](const ModelShape& preset) { return agree_in_width(flags, preset) && has_layers(flags, preset); });
  if (s.has("spec") && alike != nullptr) {
    draft.assume("models.actor", fmt::format("{}, which has the sizes of the flags", alike->name));
    flags = Node::map({{"preset", Node::text(alike->name)}});
    s.raw("spec");
  } else if (flags.find("vocab") == nullptr) {
    throw s.error_at(
        "hf-checkpoint",
        "this is no preset, and no flag gives its vocabulary; add --set models.actor.config=PATH");
  }
  if (!name.empty()) flags.set("name", Node::text(name));
  return flags;
}

}  // namespace

ModelShape add_models(Settings& s, const ImportOptions& options, bool has_reference, bool has_critic,
                      Draft& draft) {
  const std::string key = "hf-checkpoint";
  const Node flags = model_of_flags(s);
  const int lora_rank = s.count("lora-rank", 0, 0);
  const bool is_given = std::ranges::any_of(options.overrides, [](const std::string& assignment) {
    return mentions(assignment, {"^models.actor=", "^models.actor.preset=", "^models.actor.config="});
  });
  std::optional<ModelShape> named;
  try {
    named = draft.add_model("actor", key, Head::lm, lora_rank);
  } catch (const InvalidInput&) {
    if (flags.is_null() || is_given) throw;
  }
  const bool agrees = named && (flags.is_null() || is_given || agree_in_width(flags, *named));
  Node& models = draft.section("models");
  if (agrees) {
    s.raw("spec");
    if (has_reference) draft.add_model("ref", key, Head::lm, 0);
    if (has_critic) draft.add_model("critic", key, Head::value, 0);
  } else {
    const std::string path = s.raw(key).value_or("");
    const std::string name = s.unknowns().as_written(path);
    if (named)
      draft.note(
          fmt::format("the flags give {} other sizes than {} has, and they are used", name, named->name));
    const Node model = model_named(name, flags, s, draft);
    set_unless(models.set("actor", model), "lora_rank", lora_rank, 0);
    if (has_reference) models.set("ref", model);
    if (has_critic) models.set("critic", model).set("head", Node::text("value"));
  }
  // A checkpoint may be cut down to a few layers.
  if (agrees && !is_given && !flags.is_null() && !has_layers(flags, *named)) {
    for (const std::string role : {"actor", "ref", "critic"}) {
      if (models.find(role) != nullptr) draft.set_model_key(role, {"layers"}, *flags.find("layers"));
    }
  }
  if (s.flag("enable-mtp-training", false)) {
    const int modules = s.count("mtp-num-layers", 0, 0);
    if (modules == 0) throw s.error_at("enable-mtp-training", "slime needs --mtp-num-layers with this");
    draft.set_model_key("actor", {"mtp_layers"}, Node::integer(modules));
    draft.set_model_key("actor", {"train_mtp"}, Node::boolean(true));
  }
  return shape_of_entry(*models.find("actor"));
}

Precision precision_of_checkpoint(std::string_view path, const ModelShape& shape) {
  const Quantization format = format_of_checkpoint(path, shape);
  return format == Quantization::none ? Precision::bf16 : parse_enum<Precision>(name_of(format));
}

void add_shape_flags(const ModelShape& shape, Overrides& out) {
  const auto add_switch_if = [&](bool holds, std::string_view name) {
    if (holds) out.add_switch(name);
  };
  out.add_flag("num-layers", shape.layers);
  out.add_flag("hidden-size", shape.hidden);
  if (shape.ffn > 0) out.add_flag("ffn-hidden-size", shape.ffn);
  out.add_flag("num-attention-heads", shape.heads);
  out.add_flag("vocab-size", shape.vocab);
  if (shape.mla) {
    out.add_switch("multi-latent-attention");
    if (shape.mla->q_rank > 0) out.add_flag("q-lora-rank", shape.mla->q_rank);
    out.add_flag("kv-lora-rank", shape.mla->kv_rank);
    out.add_flag("qk-head-dim", shape.mla->nope_dim);
    out.add_flag("qk-pos-emb-head-dim", shape.mla->rope_dim);
    out.add_flag("v-head-dim", shape.mla->v_dim);
  } else {
    out.add_switch("group-query-attention");
    out.add_flag("num-query-groups", shape.kv_heads);
    out.add_flag("kv-channels", shape.head_dim);
  }
  add_switch_if(shape.gated, "swiglu");
  add_switch_if(!shape.tied_embeddings, "untie-embeddings-and-output-weights");
  add_switch_if(!shape.mlp_bias, "disable-bias-linear");
  add_switch_if(shape.qkv_bias, "add-qkv-bias");
  add_switch_if(shape.qk_norm || shape.mla, "qk-layernorm");
  add_switch_if(shape.attention_gate, "attention-output-gate");
  add_switch_if(shape.post_norms, "post-self-attn-layernorm");
  add_switch_if(shape.post_norms, "post-mlp-layernorm");
  if (shape.experts == 0) return;
  out.add_flag("num-experts", shape.experts);
  out.add_flag("moe-router-topk", shape.top_k);
  out.add_flag("moe-ffn-hidden-size", shape.expert_ffn);
  if (shape.shared_experts > 0)
    out.add_flag("moe-shared-expert-intermediate-size", shape.shared_experts * shape.shared_expert_width());
  add_switch_if(shape.shared_experts > 0 && shape.shared_expert_gate, "moe-shared-expert-gate");
  add_switch_if(shape.router_bias, "moe-router-enable-expert-bias");
  std::vector<std::string> runs;
  for (int first = 0, next = 0; first < shape.layers; first = next) {
    while (next < shape.layers && shape.mlp_in(next) == shape.mlp_in(first)) ++next;
    runs.push_back(fmt::format("[{}]*{}", shape.mlp_in(first) == MlpKind::dense ? 0 : 1, next - first));
  }
  out.add_flag("moe-layer-freq", fmt::format("{}", fmt::join(runs, "+")));
  out.add_switch("moe-grouped-gemm");
}

}  // namespace sim::slime
