"""Prices, and the time and cost of a whole run."""

import csv

import pytest
import yaml

# A step takes 36 s, which is a hundredth of an hour.
JOB = {
    "cluster": {"device": {"memory": "80GiB"}, "nodes": 2, "price": 2.5},
    "models": {"m": {}},
    "workload": {"iterations": 4, "total_steps": 1000},
    "rpcs": {"r": {"type": "infer", "model": "m"}},
    "placement": {"r": {"mesh": "0-7", "cost": {"time": "36s"}}},
}
FIELDS = ("cost_per_step", "total_time_s", "total_cost")


def pools(*prices):
    return {"pools": [{"device": {"memory": "80GiB"}} | ({} if one is None else {"price": one}) for one in prices]}


def test_every_device_is_paid_for_idle_or_not(sim):
    assert [sim.result("-", scenario=JOB)[key] for key in FIELDS] == pytest.approx([0.4, 36000, 400])
    printed = sim("run", "-", "--no-trace", scenario=JOB).stdout
    assert "A step costs 0.4, at 40 an hour\n1,000 steps take 10 h and cost 400," in printed
    assert sim.result("-", scenario=JOB | {"cluster": pools(1, 0, 4)})["cost_per_step"] == pytest.approx(0.4)


def test_a_figure_is_null_without_what_it_needs(sim):
    def figures(key):
        return [sim.result("-", scenario=JOB, sets=[f"{key}=null"])[field] for field in FIELDS]

    assert figures("cluster.price") == [None, 36000, None]
    assert figures("workload.total_steps") == [pytest.approx(0.4), None, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cluster": pools(1, None)}, "only some pools have a price"),
        ({"cluster": pools(-1)}, "price"),
        ({"cluster": pools("$2")}, "price"),
        ({"workload": {"total_steps": 0}}, "total_steps"),
        ({"rpcs": {"r": JOB["rpcs"]["r"] | {"workload": {"total_steps": 5}}}}, "all RPCs share this"),
    ],
)
def test_bad_values_are_refused(sim, change, message):
    assert message in sim("check", "-", scenario=JOB | change, code=2).stderr


def test_a_comparison_has_the_costs_of_scenarios_and_traces(sim):
    sim("run", "-", "--trace", "dear.h5", scenario=JOB, sets=["cluster.price=5"])
    sim("run", "-", "--trace", "unpriced.h5", scenario=JOB, sets=["cluster.price=null"])
    figures = sim.json("compare", "-", "dear.h5", "unpriced.h5", scenario=JOB)["figures"]
    assert figures["total_cost"] == [pytest.approx(400), pytest.approx(800), None]
    assert "800 (+100.0%)" in sim("compare", "-", "dear.h5", scenario=JOB).stdout
    assert "cost_per_step" not in sim.json("compare", "unpriced.h5", "unpriced.h5")["figures"]


def test_a_sweeps_front_is_in_money_if_every_point_has_a_price(sim):
    def sweep(prices):
        grid = f"placement.r.cost.time=18s,36s;cluster.price={prices}"
        points = sim.json("sweep", "-", "--vary", grid, "--output", "rows.csv", scenario=JOB)["points"]
        return [point["pareto"] for point in points], list(csv.DictReader((sim.folder / "rows.csv").open()))

    front, rows = sweep("10,1")
    assert front == [True, True]
    assert [float(row["total_cost"]) for row in rows] == pytest.approx([800, 160])
    assert sweep("1.5,1")[0] == sweep("10,null")[0] == [True, False]
    assert list(sweep("null,null")[1][0])[-2:] == ["pareto", "total_time_s"]


@pytest.mark.parametrize(("prices", "mesh", "cost"), [((1, 1.5), "8-15", 0.06), ((1, 3), "0-7", 0.08)])
def test_a_search_for_the_least_cost_weighs_speed_against_price(sim, prices, mesh, cost):
    candidates = [{"mesh": "0-7", "cost": {"time": "36s"}}, {"mesh": "8-15", "cost": {"time": "18s"}}]
    job = JOB | {"cluster": pools(*prices), "search": {"candidates": {"r": candidates}}}
    del job["placement"]
    answer = sim.json("search", "-", "--objective", "cost", "--output", "best.yaml", scenario=job)
    assert (answer["status"], answer["nodes"]) == ("optimal", 1)
    assert (answer["cost_per_step"], answer["lower_bound_cost"]) == pytest.approx((cost, 4 * cost))
    assert yaml.safe_load((sim.folder / "best.yaml").read_text())["cluster"]["price"] == prices[mesh == "8-15"]
    assert sim.result("best.yaml")["cost_per_step"] == answer["cost_per_step"]


@pytest.mark.parametrize("price", ["null", "0"])
def test_that_search_needs_prices(sim, price):
    done = sim("search", "-", "--objective", "cost", scenario=JOB, sets=[f"cluster.price={price}"], code=2)
    assert "--objective: cost needs a price above 0" in done.stderr
