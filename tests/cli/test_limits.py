"""What the manual promises to hold is replayed, and what lies past a limit is refused within 2 GB."""

import resource

import pytest

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 50))


def refusal(sim, *words, **options):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    # AddressSanitizer reserves terabytes.
    return sim(*words, code=2, preexec_fn=None if sim.is_sanitized else cap_memory, **options).stderr


@pytest.mark.parametrize(
    ("start", "unit", "times", "limit"),
    [
        ("", "#", 33 << 20, "32 MiB"),
        ("[", "1,", 5_000_000, "4000000 keys and values"),
        ("a:\n", "- 1\n", 5_000_000, "4000000 keys and values"),
        ("", "[", 20_000_000, "64 levels"),
        ("", "- ", 100_000, "64 levels"),
        ("", BOMB, 1, "aliases"),
    ],
    ids=["bytes", "flow", "block", "brackets", "dashes", "aliases"],
)
def test_a_document_past_a_limit(sim, start, unit, times, limit):
    (sim.folder / "big.yaml").write_text(start + unit * times)
    assert limit in refusal(sim, "run", "big.yaml")


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("cluster.nodes=131073", "1048576"),
        ("cluster.nodes=99999999999999999999", "too large"),
        ("cluster.hosts=n[0-999999999]", "1048576 hosts"),
        ("cluster.network=1e400GB/s", "not a bandwidth"),
        ("workload.prompts=4000000", "4194304"),
        ("workload.iterations=20000000", "50,000,000"),
        ("workload.iterations=9000000", "--no-trace"),
        ("placement.generate.memory_fraction=.nan", "not a number"),
        ("placement.generate.memory_fraction=inf", "not a number"),
    ],
)
def test_a_value_past_a_limit(sim, assignment, cause):
    assert cause in refusal(sim, "run", sim.example("grpo-7b"), sets=[assignment])


def test_many_devices_and_a_million_sequences(sim):
    sets = ["cluster.nodes=16384", "workload.prompts=131072", "workload.samples_per_prompt=8"]
    assert sim.result(sim.example("grpo-7b"), sets=sets)["groups"][0]["devices"] == "0-131071"


def test_a_thousand_rpcs_in_a_chain(sim):
    names = [f"r{index}" for index in range(1000)]
    rpcs = {name: {"type": "infer", "model": "m", "after": names[:index][-1:]} for index, name in enumerate(names)}
    placement = {name: {"mesh": "all", "cost": {"time": "1ms"}} for name in names}
    job = {"cluster": {"device": "h20"}, "models": {"m": {}}, "rpcs": rpcs, "placement": placement}
    assert sim.result("-", scenario=job, sets=["workload.iterations=10"])["makespan_s"] == pytest.approx(10)


def test_sixteen_megabytes_of_scenario(sim):
    text = sim.example("grpo-7b").read_text()
    assert sim.result("-", scenario=text + f"# {'a, [' * 100}\n" * 42_000) == sim.result("-", scenario=text)
