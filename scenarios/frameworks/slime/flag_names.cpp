// The names are those of utils/arguments.py in slime's releases and in miles at 31f1ca9, and those of
// Megatron's and SGLang's flags that launch scripts use.
#include "scenarios/frameworks/slime/flag_names.h"

namespace sim::slime {
namespace {

/// These are of the data, the loss, logging and checkpoints, or they are what the estimates take for granted.
constexpr std::string_view kHarmless =
    "accumulate-allreduce-grads-in-fp32 apply-chat-template apply-chat-template-kwargs apply-layernorm-1p "
    "async-save attention-dropout attention-softmax-in-fp32 balance-by-flops balance-data bf16 "
    "buffer-filter-path calculate-per-token-loss check-weight-update-equal clip-grad critic-load "
    "critic-lr critic-lr-warmup-iters critic-save custom-advantage-function-path "
    "custom-eval-rollout-log-function-path custom-loss-function-path custom-pg-loss-reducer-function-path "
    "custom-reward-post-process-path custom-rollout-log-function-path custom-tis-function-path "
    "data-pad-size-multiplier data-source-path disable-grpo-std-normalization "
    "disable-rewards-normalization disable-rollout-global-dataset disable-wandb-random-suffix "
    "distributed-backend distributed-timeout-minutes enable-experimental eps-clip eps-clip-c "
    "eps-clip-high finetune fp8-recipe gamma group-rm hidden-dropout http-proxy input-key kl-loss-coef "
    "kl-loss-type label-key lambd load log-correct-samples log-multi-turn log-passrate "
    "log-reward-category lora-alpha lora-dropout loss-mask-type lr make-vocab-size-divisible-by "
    "mask-offpolicy-in-partial-rollout max-position-embeddings megatron-to-hf-mode metadata-key min-lr "
    "model-name moe-aux-loss-coeff moe-grouped-gemm moe-permute-fusion moe-token-dispatcher-type "
    "moe-token-drop-policy mscale mscale-all-dim mtp-loss-scaling-factor multimodal-keys "
    "n-samples-per-eval-prompt no-check-for-nan-in-loss-and-grad no-load-optim no-load-rng "
    "no-masked-softmax-fusion no-position-embedding no-rope-fusion no-save-optim norm-epsilon "
    "normalization normalize-advantages num-critic-only-steps num-epoch num-rollout opsm-delta "
    "original-max-position-embeddings overlap-cpu-optimizer-d2h-h2d overlap-param-gather "
    "padded-vocab-size position-embedding-type prompt-data ref-ckpt-step ref-load ref-update-interval "
    "reward-key rm-type rollout-seed rollout-shuffle rollout-skip-special-tokens rollout-stop "
    "rollout-stop-token-ids rollout-temperature rollout-top-k rollout-top-p rope-scaling-factor rope-type "
    "save seed seq-length sglang-context-length sglang-decode-log-interval "
    "sglang-disaggregation-ib-device sglang-disaggregation-transfer-backend sglang-enable-metrics "
    "sglang-load-format sglang-log-level sglang-model-loader-extra-config sglang-reasoning-parser "
    "sglang-speculative-num-draft-tokens sglang-tool-call-parser sglang-watchdog-timeout "
    "skip-eval-before-train start-rollout-id tis-clip tis-clip-low tool-key train-env-vars "
    "transformer-impl update-weight-delta-checksum update-weight-delta-encoding update-weight-disk-dir "
    "update-weight-disk-keep-files update-weight-local-checkpoint-dir use-distributed-optimizer "
    "use-distributed-post use-fault-tolerance use-flash-attn use-gated-attention use-miles-router "
    "use-opsm use-precision-aware-optimizer use-rope-scaling use-rotary-position-embeddings "
    "use-slime-router use-tensorboard use-tis use-unbiased-kl use-wandb value-clip weight-decay ";

constexpr std::string_view kNotModelledFlags =
    "allgather-cp cp-comm-type cpu-offloading-num-layers cross-entropy-loss-fusion cuda-graph-impl "
    "custom-convert-samples-to-train-data-path custom-generate-function-path custom-model-provider-path "
    "custom-rm-path custom-update-weight-post-write-path deterministic-mode "
    "disable-compute-advantages-and-returns disable-rollout-trim-samples disable-weights-backuper "
    "distribute-saved-activations dump-details empty-unused-memory-level exp-avg-dtype exp-avg-sq-dtype "
    "fetch-trajectory-retry-times fine-grained-activation-offloading fp8-param-gather freeze-indexer "
    "freeze-params-name-list log-probs-chunk-size main-params-dtype manual-gc megatron-config-path "
    "microbatch-group-size-per-virtual-pipeline-stage min-batch-collection-ratio "
    "moe-expert-capacity-factor moe-layer-recompute moe-shared-expert-overlap "
    "no-gradient-accumulation-fusion only-train-params-name-list opd-kl-coef opd-teacher-ckpt-step "
    "opd-teacher-load opd-type optimizer-offload-fraction over-sampling-filter-input-size "
    "over-sampling-filter-path overlap-moe-expert-parallel-comm partial-rollout prefill-num-servers "
    "profile-target qkv-format qwen-gdn-backend recompute-loss-function record-memory-history "
    "release-train reset-optimizer-states rm-url rollout-all-samples-process-path rollout-buffer-url "
    "rollout-data-postprocess-path rollout-data-transport rollout-max-context-len "
    "rollout-sample-filter-path rollout-sample-hook-path rollout-task-type spec tp-comm-overlap "
    "train-memory-margin-bytes true-on-policy-mode use-hf-config-for-megatron use-megatron-fsdp "
    "use-rollout-entropy use-stateless-adam ";

constexpr std::string_view kOfMiles =
    "async-data-buffer-capacity-factor async-max-concurrent-samples "
    "dsa-attention-backend eval-num-gpus exclude-modules "
    "experts-shared-outer-loras fully-async linear-attention-backend lora-adapter-path "
    "lora-base-cpu-backup lora-rank lora-type max-weight-staleness observe-training-entropy "
    "offload-rollout-level offload-train-target pause-generation-mode pin-rollout-manager-to-head "
    "recompute-logprobs-via-prefill rematerialize-param-from-master-weight skip-actor-forward-only "
    "stream-optimizer-state-to-disk target-modules update-weight-transfer-mode use-miles-router ";

constexpr std::string_view kSwitches =
    "accumulate-allreduce-grads-in-fp32 add-qkv-bias allgather-cp apply-chat-template async-save "
    "attention-softmax-in-fp32 balance-by-flops balance-data bf16 calculate-per-token-loss ci-test "
    "colocate deterministic-mode fp16 fsdp-cpu-offload fully-async get-mismatch-metrics "
    "grad-reduce-in-bf16 gradient-checkpointing group-query-attention group-rm keep-old-actor "
    "log-passrate moe-enable-deepep moe-grouped-gemm moe-permute-fusion multi-latent-attention "
    "normalize-advantages offload offload-rollout offload-train optimizer-cpu-offload partial-rollout "
    "qk-layernorm recompute-activations recompute-loss-function release-train rollout-shuffle "
    "sequence-parallel skip-actor-forward-only swiglu untie-embeddings-and-output-weights ";

bool is_among(std::string_view names, std::string_view name) {
  return !name.empty() && std::ranges::count(split(names, ' '), name) > 0;
}

bool differ_by_a_slip(std::string_view a, std::string_view b) {
  const auto start = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  return start + end + 2 >= std::max(std::ssize(a), std::ssize(b));
}

bool is_harmless(std::string_view name) {
  return is_among(kHarmless, name) ||
         mentions(name,
                  {"^wandb-", "^tb-", "^mlflow-", "^eval-", "^save-", "^lr-", "^adam-", "^ci-", "^rotary-",
                   "^moe-router-", "^tokenizer-", "^rollout-health-", "^router-", "^sglang-router-"});
}

}  // namespace

bool is_a_switch(std::string_view name) {
  return is_among(kSwitches, name) || mentions(name, {"^use-", "^no-", "^enable-", "^disable-", "^overlap-",
                                                      "^sglang-enable-", "^sglang-disable-"});
}

bool is_only_of_miles(std::string_view name) { return is_among(kOfMiles, name); }

void list_unread_flags(const Input& input, Draft& draft) {
  if (input.has_defaults)
    return draft.note(
        "the settings are from the log's table of arguments, which does not tell a choice from a default, so "
        "those "
        "that are not modelled are not listed");
  std::vector<std::string> known = input.settings.keys_asked_for();
  std::erase_if(known, [](const std::string& name) { return name.find('_') != std::string::npos; });
  for (const std::string_view names : {kHarmless, kNotModelledFlags, kOfMiles}) {
    for (const std::string_view name : split(trim(names), ' ')) known.emplace_back(name);
  }
  constexpr int kMostSuggestions = 64;
  int unknown = 0;
  for (const auto& [name, value] : input.settings.unread()) {
    if (is_harmless(name)) continue;
    const bool is_known = std::ranges::count(known, name) > 0;
    if (!is_known && input.custom_keys.contains(name)) continue;
    const std::optional<std::string> meant =
        is_known || ++unknown > kMostSuggestions ? std::nullopt : closest(name, known);
    // SGLang has hundreds of flags, many of which differ by a word.
    const bool is_passed_on = mentions(name, {"^sglang-", "^custom-megatron-", "^megatron-deepgemm-"}) &&
                              (!meant || !differ_by_a_slip(*meant, name));
    if (is_known || is_passed_on) {
      draft.list_as_not_modelled("--" + name, value.find('\n') == std::string::npos ? value : "...");
    } else {
      draft.list_as_unknown("--" + name,
                            fmt::format("unless Megatron or SGLang has it, slime ignores it in silence{}",
                                        meant ? fmt::format("; did you mean --{}?", *meant) : ""));
    }
  }
}

}  // namespace sim::slime
