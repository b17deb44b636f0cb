"""The preset that an import takes a checkpoint's path for."""

import pytest
import yaml


def imported(sim, path, code=0):
    config = {"actor": {"path": path, "backend": "fsdp:d1"}, "rollout": {"backend": "vllm:d1"}}
    config["train_dataset"] = {"batch_size": 8}
    return sim("import", "areal", "-", scenario=config, code=code)


@pytest.mark.parametrize(
    ("path", "preset", "quantization"),
    [
        ("acme/Qwen3-1.7B-Wordle-SFT", "qwen3-1.7b", None),
        ("/ckpt/Qwen3-4B_torch_dist/iter_0000100", "qwen3-4b", None),
        ("/ckpt/multiturn-sft-qwen-2.5-7b-instruct/global_step_372", "qwen2.5-7b", None),
        ("/models/qwen2_5_vl_7b", "qwen2.5-vl-7b", None),
        ("/models/moonlight16b", "moonlight-16b-a3b", None),
        ("acme/Llama-3-8b-rm-700k", "llama-3.1-8b", None),
        ("Skywork/Skywork-Reward-Llama-3.1-8B-v0.2", "llama-3.1-8b", None),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "qwen3-8b", None),
        ("Qwen/Qwen2.5-Math-1.5B-Instruct", "qwen2.5-1.5b", None),
        ("/hub/models--Qwen--Qwen3-8B-FP8/snapshots/0a1b", "qwen3-8b", "fp8"),
        ("Qwen/Qwen3-4B-Thinking-2507-FP8", "qwen3-4b-2507", "fp8"),
        ("Qwen/Qwen3-30B-A3B-Thinking-2507-FP8", "qwen3-30b-a3b-2507", "fp8"),
        ("Qwen/Qwen2.5-7B-Instruct-GPTQ-Int4", "qwen2.5-7b", "int4"),
        ("nvidia/GLM-5.1-NVFP4", "glm-5.1", "nvfp4"),
        ("zai-org/GLM-4.5-Air-FP8", "glm-4.5-air", "fp8"),
        ("/models/DeepSeek-R1-0528_bf16_mcore", "deepseek-r1", "none"),
    ],
)
def test_a_tuning_or_a_conversion_is_assumed_to_have_its_presets_shape(sim, path, preset, quantization):
    text = imported(sim, path).stdout
    model = yaml.safe_load(text)["models"]["actor"]
    assert (model["preset"], model["name"], model.get("quantization")) == (preset, path, quantization)
    assert f"has the shape of {preset}\n" in text


@pytest.mark.parametrize(
    "name",
    [
        "Qwen3-30B-A3B-5layer",
        "Qwen3-8B-4L",
        "DeepSeek-V3-20layer",
        "Qwen3-30B-A3B-pruned",
        "Qwen3-30B-A6B",
        "Qwen3-3B",
        "Qwen3-18B",
        "Qwen3.5-8B",
        "Qwen3-4B-distill-Qwen3-32B",
        "Qwen2.5-VL-72B-Instruct",
        "Qwen2.5-Omni-7B",
        "Qwen3-Omni-30B-A3B-Instruct",
        "Nemotron-Nano-12B-v2-VL",
        "Qwen3-8B-Eagle3",
        "Qwen3-30B-MoE-merge",
        "Qwen2.5-7B-GPTQ-Int8",
        "Qwen3-8B-bnb-4bit",
        "Mistral-7B-Instruct-v0.3",
        "Phi-4-multimodal",
        "GLM-4.5V",
        "GLM-5_3",
        "gpt2-xl",
    ],
)
def test_a_near_miss_finds_no_preset(sim, name):
    assert "is no preset" in imported(sim, f"acme/{name}", code=2).stderr


def test_a_16_bit_copy_of_a_quantised_preset_is_not_quantised(sim):
    assert yaml.safe_load(imported(sim, "acme/gpt-oss-20b-BF16").stdout)["models"]["actor"]["quantization"] == "none"
    assert yaml.safe_load(imported(sim, "openai/gpt-oss-20b").stdout)["models"]["actor"] == "openai/gpt-oss-20b"


@pytest.mark.parametrize(
    ("name", "positions"),
    [("Qwen3-30B-A3B", 40960), ("Qwen3-30B-A3B-Thinking-2507", 262144), ("DeepSeek-V3-0324", 163840)],
)
def test_a_date_finds_its_own_preset_or_else_the_first_releases(sim, name, positions):
    assert sim.resolved(imported(sim, f"acme/{name}").stdout)["models"]["actor"]["max_positions"] == positions
