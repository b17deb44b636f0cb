"""What an import could not model is repeated beside every answer about the job."""

import pytest

UNMODELLED = "actor_rollout_ref.rollout.engine_kwargs.vllm.swap_space=16"


@pytest.fixture
def job(sim):
    script = sim.root / "scenarios/examples/frameworks/verl-grpo.sh"
    sim("import", script, f"+{UNMODELLED}", "--set", "workload.iterations=2", "--output", "job.yaml")
    return "job.yaml"


@pytest.mark.parametrize("words", [["run"], ["search", "--evaluations=20", "--keep=generate", "--keep=train"]])
def test_run_and_search_say_it_in_their_answers(sim, job, words):
    assert f"Caveat: not modelled: {UNMODELLED}" in sim(*words, job).stdout
    assert f"not modelled: {UNMODELLED}" in sim.json(*words, job)["caveats"]


@pytest.mark.parametrize("words", [["memory"], ["compare", "job.yaml"], ["sweep", "--vary", "cluster.nodes=2"]])
def test_the_other_commands_note_it(sim, job, words):
    assert UNMODELLED in sim(*words, job).stderr


def test_it_survives_a_search_and_a_trace_until_it_is_removed(sim, job):
    sim("search", job, "--evaluations=20", "--keep=generate", "--keep=train", "--output", "best.yaml")
    sim("run", "best.yaml")
    assert UNMODELLED in sim("compare", "best.h5", "best.h5").stderr
    assert "Caveat" not in sim("run", "best.yaml", sets=["caveats=null"]).stdout
