#include "scenarios/hugging_face.h"

#include <gmock/gmock.h>

#include "models/architecture/module_tree.h"
#include "sim/base/document/source.h"
#include "sim/base/text.h"

namespace sim::test {
namespace {

ModelShape shape_of(const std::string& type, const std::string& more = "") {
  return shape_of_config(parse_yaml(decode_source(
      "config.json",
      fmt::format(
          R"({{"model_type": "{}", "num_hidden_layers": 3, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16,
           "intermediate_size": 160, "vocab_size": 1000, "limit": Infinity{}}})",
          type, more))));
}

TEST(HuggingFace, PositionsAndFp8BlocksAreUnknownUnlessTheConfigOrTheFamilyHasThem) {
  EXPECT_EQ(shape_of("llama").max_positions, 0);
  EXPECT_EQ(shape_of("llama", R"(, "max_position_embeddings": 4096)").max_positions, 4096);
  EXPECT_EQ(shape_of("gemma2").max_positions, 8192);
  EXPECT_EQ(shape_of("llama").fp8_blocks, std::nullopt);
  EXPECT_EQ(shape_of("llama",
                     R"(, "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]})")
                .fp8_blocks,
            true);
  EXPECT_EQ(shape_of("qwen3").fp8_blocks, true);
  EXPECT_EQ(shape_of("qwen3", R"(, "quantization_config": {"quant_method": "fp8"})").fp8_blocks, false);
}

TEST(HuggingFace, EachFamilyImpliesItsOwnTensors) {
  constexpr std::int64_t kEmbedding = 1000 * 64;
  constexpr std::int64_t kAttention = 2 * 64 * 64 + 2 * 64 * 32;
  constexpr std::int64_t kMlp = 3 * 64 * 160;
  constexpr std::int64_t kLlama = 2 * kEmbedding + 64 + 3 * (kAttention + kMlp + 2 * 64);
  EXPECT_EQ(count_parameters(shape_of("llama")), kLlama);
  EXPECT_EQ(count_parameters(shape_of("llama", R"(, "tie_word_embeddings": true)")), kLlama - kEmbedding);
  EXPECT_EQ(count_parameters(shape_of("qwen2")), kLlama + 3 * (64 + 2 * 32));
  EXPECT_EQ(count_parameters(shape_of("qwen3")), kLlama + 3 * 2 * 16);
  EXPECT_EQ(count_parameters(shape_of("gemma2")), kLlama - kEmbedding + 3 * 2 * 64);
  EXPECT_EQ(count_parameters(shape_of("mixtral", R"(, "num_local_experts": 4, "num_experts_per_tok": 2)")),
            kLlama + 3 * (3 * kMlp + 4 * 64));

  constexpr std::int64_t kLatentAttention =
      64 * 24 + 24 + 24 * 4 * (8 + 4) + 64 * (16 + 4) + 16 + 16 * 4 * (8 + 8) + 4 * 8 * 64;
  constexpr std::int64_t kExperts = (8 + 1) * 3 * 64 * 32 + 8 * 64 + 8;
  EXPECT_EQ(
      count_parameters(shape_of(
          "deepseek_v3",
          R"(, "q_lora_rank": 24, "kv_lora_rank": 16, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4, "v_head_dim": 8,
      "n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "first_k_dense_replace": 1)")),
      2 * kEmbedding + 64 + 3 * (kLatentAttention + 2 * 64) + kMlp + 2 * kExperts);
}

TEST(HuggingFace, AWindowCountsOnlyWhereItIsSwitchedOn) {
  EXPECT_EQ(shape_of("qwen2", R"(, "sliding_window": 512, "use_sliding_window": false)").sliding_window, 0);
  EXPECT_EQ(shape_of("mistral", R"(, "sliding_window": 512)").sliding_window, 512);
  EXPECT_EQ(shape_of("gemma2", R"(, "sliding_window": 512)").full_attention_every, 2);
}

TEST(HuggingFace, AnUnknownTypeIsNamedAndNotGuessed) {
  EXPECT_THAT([] { shape_of("mamba"); }, testing::ThrowsMessage<BadValue>(testing::AllOf(
                                             testing::HasSubstr("mamba"), testing::HasSubstr("{layers: "))));
}

}  // namespace
}  // namespace sim::test
