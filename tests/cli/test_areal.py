"""Which devices and lengths an AReaL config has, where its keys do not say so directly."""

import yaml

ENGINES = ["actor.backend=megatron:d8", "rollout.backend=sglang:d8"]


def imported(sim, *words, code=0):
    done = sim("import", sim.root / "scenarios/examples/frameworks/areal-grpo.yaml", *words, code=code)
    return yaml.safe_load(done.stdout) if code == 0 else done.stderr


def test_awex_colocates_only_under_the_first_controller(sim):
    def engines(version):
        words = [*ENGINES, "actor.weight_update_mode=awex", f"actor._version={version}", "cluster.n_nodes=2"]
        return imported(sim, *words)["placement"]["generate"]["mesh"]

    assert (engines("v1"), engines("v2")) == ("0-7", "8-15")


def test_slurm_gives_the_engines_the_nodes_that_they_need(sim):
    assert imported(sim, *ENGINES, "cluster.n_nodes=1", "scheduler.type=slurm")["cluster"]["nodes"] == 2
    assert "need 16 GPUs" in imported(sim, *ENGINES, "cluster.n_nodes=1", "scheduler.type=local", code=2)


def test_no_sequence_is_longer_than_the_budget_of_a_micro_batch(sim):
    words = ["train_dataset.max_length=1024", "gconfig.max_new_tokens=256", "actor.mb_spec.max_tokens_per_mb=1024"]
    job = imported(sim, *words)
    assert job["workload"]["prompt_length"]["max"] == 768
    assert any("AReaL stops at a sequence" in caveat for caveat in job["caveats"])


def test_expert_parallelism_is_no_caveat_of_a_dense_model(sim):
    assert "ep_size" not in str(imported(sim, "sglang.ep_size=1").get("caveats"))
