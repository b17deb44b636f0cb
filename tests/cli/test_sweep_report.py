"""The page of a sweep."""

import csv

import pages
import pytest
from pages import NAME
from selenium.webdriver.support.ui import Select

browser, page = pages.browser, pages.page

SCENARIO = {
    "cluster": {"device": {"memory": "80GiB"}},
    "models": {"m": {}},
    "workload": {"iterations": 2},
    "rpcs": {"r": {"type": "infer", "model": "m"}},
    "placement": {"r": {"mesh": "all", "cost": {"time": "10s", "active": "7GiB"}}},
}
TIME, ACTIVE = "placement.r.cost.time", "placement.r.cost.active"


def open_sweep(page, *grid, file="rows.csv"):
    page.sim("sweep", "-", *(f"--vary={one}" for one in grid), "--output", file, scenario=SCENARIO, code=(0, 3))
    page.open(file)


def column(page, number):
    return page.texts(f"tbody td:nth-child({number})")


@pytest.mark.parametrize("file", ["rows.csv", "rows.h5"])
def test_both_files_give_the_points_and_names_stay_text(page, file):
    open_sweep(page, "cluster.nodes=0,1,2", f"name={NAME},b", file=file)
    assert "4 of 6" in page.text(".cards")
    assert [NAME in row for row in page.texts(".front")] == [True, False]
    dots = page.all("figure circle")
    assert len(dots) == 2 * 4
    assert "cluster.nodes = 1" in page.tip(dots[-1])
    Select(page.all("select")[1]).select_by_visible_text("name")
    assert "cluster.nodes = 2" in page.text(".legend")
    assert page.texts("#curves .key span") == [f"#1 {NAME}", "#2 b"]


def test_a_point_with_little_to_spare_is_no_plain_fit(page):
    open_sweep(page, f"{TIME}=10s,20s;{ACTIVE}={80 * 1024 - 202}MiB,75GiB")
    counts, fastest, with_room, *_ = page.texts(".cards > div")
    assert "but 1 barely" in counts
    assert fastest.endswith("barely fits, 202 MiB to spare")
    assert with_room.startswith("20 sfastest with room")
    assert page.texts("td.verdict") == ["barely fits; on the front", "fits"]
    assert "barely fits, 202 MiB to spare" in page.tip("#front figure .barely")


def test_a_tie_goes_to_the_point_that_is_better_otherwise(page):
    open_sweep(page, f"cluster.nodes=4,2,1;{TIME}=10s,10s,30s")
    assert "cluster.nodes = 2" in page.texts(".best")[0]
    open_sweep(page, f"cluster.nodes=1,2;{TIME}=20s,10s")
    assert "cluster.nodes = 2" in page.texts(".best")[1]


def test_a_point_that_does_not_fit_flattens_no_chart(page):
    open_sweep(page, f"cluster.nodes=1,2,3,4;{TIME}=9000s,30s,15s,10s;{ACTIVE}=90GiB,1GiB,1GiB,1GiB")
    for chart, axis in (("#curves", "cy"), ("#front", "cx")):
        places = page.each(f"{chart} figure circle", f"it.{axis}.baseVal.value")
        assert max(places) - min(places) > 100
        assert page.tip(f"{chart} .beyond").startswith("9,000 s and 20 GPU-hours a step")


def test_the_front_of_a_large_sweep_is_kept(sim, page):
    with (sim.folder / "rows.csv").open("w", newline="") as file:
        rows = [[n, 1, 9000 - n, max(1, 2998 - n) if n < 2998 else n - 2996, int(n >= 2997)] for n in range(3000)]
        csv.writer(file).writerows([["seed", "fits", "step_s", "gpu_hours_per_step", "pareto"], *rows])
    page.open("rows.csv")
    assert page.texts(".front td:first-child") == ["2999", "2998", "2997"]
    assert len(page.all(".pareto circle")) == 3
    assert len(page.all("circle")) < 2000
    page.press("Show more points")
    assert "400 of 3,000" in page.texts("section header")[-1]


def test_many_curves_keep_their_legend(page):
    open_sweep(page, "cluster.nodes=1,2", f"{TIME}={','.join(f'{n}s' for n in range(1, 16))}")
    assert page.texts(".legend button") == [f"{n}s" for n in range(1, 16)]
    looks = "it.getAttribute('stroke') + it.getAttribute('stroke-dasharray')"
    assert page.each(".legend path", looks) == page.each("#curves polyline", looks)
    assert len(set(page.each(".legend path", looks))) == 15
    page.press("14s")
    assert f"{TIME} = 14s" in page.tip("#curves g:not(.dimmed) circle")


def test_curves_past_the_limit_are_counted_and_can_be_reached(page):
    open_sweep(page, "cluster.nodes=1,2", f"{TIME}={','.join(f'{n}s' for n in range(50, 0, -1))}")
    assert "36 of 50 curves" in page.text("#curves")
    assert page.texts(".legend button") == [f"{n}s" for n in range(36, 0, -1)]
    Select(page.all(".holds select")[0]).select_by_visible_text("50s")
    assert page.tip("#curves circle").startswith("50 s")


def test_a_heading_sorts_the_table(page):
    open_sweep(page, f"cluster.nodes=2,0,10,1;{TIME}=9s,1s,100s,500ms")
    page.press("step")
    assert column(page, 3) == ["500 ms", "9 s", "100 s", ""]
    page.press("step")
    assert column(page, 3) == ["100 s", "9 s", "500 ms", ""]
    page.press("cluster.nodes")
    assert column(page, 1) == ["0", "1", "2", "10"]


def test_long_paths_and_reasons_stay_on_the_screen(page):
    open_sweep(page, f"name={'n' * 50}1,{'n' * 50}2", f"{ACTIVE}=1GiB,99GiB", f"{TIME}=1s", "workload.iterations=3")
    assert max(page.each("th, td, select, .cards div", "it.getBoundingClientRect().right")) <= page.width
    assert page.each("figure svg", "it.getScreenCTM().a") == pytest.approx([1, 1], abs=0.01), "text keeps its size"


def test_paths_are_told_from_results_and_remarks(sim, page):
    open_sweep(page, "placement={r: {mesh: 0, cost: {time: 1s}}},{r: {mesh: 1, cost: {time: 2s}}}", "name=a")
    expected = page.texts("td")
    assert page.texts("th.path") == ["placement", "name"]
    lines = (sim.folder / "rows.csv").read_text().splitlines()
    (sim.folder / "rows.csv").write_text("".join(f"{row or ''},{line},Remark\n" for row, line in enumerate(lines)))
    page.open("rows.csv")
    assert page.texts("td") == expected
    (sim.folder / "rows.csv").write_text("pareto,gpu_hours_per_step,step_s,fits,name\n1,2,3,1,a\n")
    page.open("rows.csv")
    assert page.texts("td")[:3] == ["a", "3 s", "2"]


def test_a_sweep_in_which_nothing_fits(page):
    open_sweep(page, f"{ACTIVE}=90GiB,99GiB")
    assert page.text(".cards") == "0 of 2\npoints fit"
    assert "does not fit, 10 GiB over" in page.tip("#curves circle")


@pytest.mark.parametrize("file", ["rows.csv", "rows.h5"])
def test_with_prices_the_cheapest_is_in_money(page, file):
    open_sweep(page, f"{TIME}=18s,36s;cluster.price=10,1", "workload.total_steps=1000", file=file)
    cheapest = page.texts(".cards > div")[-1]
    assert cheapest.startswith("0.08 a stepcheapest")
    assert "cluster.price = 1" in cheapest
    assert page.texts("td.verdict") == ["fits; on the front"] * 2
    assert (column(page, 7), column(page, 8)) == (["5 h", "10 h"], ["400", "80"])
    assert "cost of a step" in page.text("#front")
