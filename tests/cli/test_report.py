"""The page of a trace."""

import re

import pages
import pytest
from pages import NAME
from selenium.webdriver.support.ui import Select

browser, page = pages.browser, pages.page


def chain(*rpcs, iterations=3):
    """Each RPC is (name, mesh, time, active memory), and follows the one before."""
    names = [name for name, *_ in rpcs]
    return {
        "cluster": {"device": {"memory": "80GiB"}, "nodes": 2},
        "models": {"m": {}},
        "workload": {"iterations": iterations},
        "rpcs": {name: {"type": "infer", "model": "m", "after": names[:i][-1:]} for i, name in enumerate(names)},
        "placement": {name: {"mesh": mesh, "cost": {"time": time, "active": held}} for name, mesh, time, held in rpcs},
    }


@pytest.fixture
def plain(sim, page):
    sim("run", "-", scenario=chain((NAME, "all", "10s", "7GiB")) | {"name": NAME})
    page.open("stdin.h5")
    return page


def shown_seconds(page):
    return page.script("return [view.from, view.to]")


def test_pointing_shows_figures_and_names_stay_text(plain):
    assert plain.browser.title == plain.text("h1") == NAME
    assert plain.tip_at("#timeline", 15).startswith(f"{NAME}, iteration 1\n10 s from 10 s")
    assert "given_active: 7 GiB" in plain.tip("#memory")
    assert plain.tip("#placement .track").startswith(f"{NAME}\ndevices 0-15")
    assert plain.tip("#parts .track") == f"{NAME}: 10 s\ngiven: 10 s, 100%"
    assert plain.tip("h1") == ""


def test_the_plots_zoom_and_pan(plain):
    assert plain.text("#range") == "0 s to 30 s of 30 s"
    plain.press("Zoom in")
    assert plain.text("#range") == "7.5 s to 22.5 s of 30 s"
    x, y = plain.middle("#timeline")
    plain.drag(*((x + plain.width * step / 8, y) for step in range(-1, 4)))
    assert shown_seconds(plain) == pytest.approx([0, 15])
    assert plain.text("#tip") == ""
    if plain.is_phone:
        plain.touch(*([(x - apart, y), (x + apart, y)] for apart in (30, 45, 60)))
    else:
        plain.mouse("Wheel", x, y, deltaX=0, deltaY=-100, modifiers=2)
    plain.wait_for("view.from > 0 && view.to - view.from < 10")


def test_scrolling_over_a_plot_scrolls_the_page(plain):
    plain.script("document.body.style.minHeight = '3000px'")
    plain.press("Zoom in")
    x, y = plain.middle("#memory")
    before = plain.script("return scrollY")
    if plain.is_phone:
        plain.drag(*((x, y - up) for up in range(0, 160, 40)))
    else:
        plain.mouse("Wheel", x, y, deltaX=0, deltaY=120)
    plain.wait_for(f"scrollY > {before + 50}")
    assert shown_seconds(plain) == [7.5, 22.5]


def test_every_problem_is_listed(sim, page):
    scenario = chain(*((f"r{i}", str(i), "1s", f"{81 + i}GiB") for i in range(14)))
    problems = sim.json("run", "-", scenario=scenario, code=3)["problems"]
    page.open("stdin.h5")
    assert page.text(".cards > div") == "Does not fit\n14 GiB over on the fullest device"
    assert page.text("#problems h2").endswith("14 problems")
    assert page.texts("#problems .finding span") == [problem["message"] for problem in problems]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("cluster.host_memory=20GiB", "a node runs out of RAM"),
        ("placement.generate.memory_fraction=0.1", "the KV cache is too small"),
    ],
)
def test_the_verdict_names_its_cause(sim, page, change, cause):
    result = sim.json(
        "run", sim.example("grpo-7b"), sets=[change, "workload.prompts=16", "workload.iterations=2"], code=3
    )
    page.open("grpo-7b.h5")
    assert result["headroom_bytes"] > 0
    assert page.text(".cards > div") == f"Does not fit\n{cause}"
    assert page.texts("#problems .finding span") == [result["problems"][0]["message"]]


def test_it_says_who_idles_and_who_holds_the_peak(sim, page):
    """The trainers work for 8 x 27 s of the 362 s, and hold 30 + 28 GiB. The replicas hold 14 + 50 GiB."""
    sim("run", sim.example("given-costs"))
    waiting = sim.json("analyze", "given-costs.h5")["groups"][1]["idle"][0]["time_s"] / 362
    page.open("given-costs.h5")
    _, idle, peak = page.texts("#findings span")
    assert idle.startswith("Devices 8-15 are idle for 40% of the run.")
    assert idle.endswith(f"at {waiting:.0%}: sync generate waits for generate.")
    assert peak.startswith("Devices 0-7 peak at 64 GiB of 79.2 GiB during generate")
    assert page.texts(".pool strong") == ["Devices 8-15: idle 40%", "Devices 0-7: idle 7%"]
    assert f"{waiting:.0%} sync generate waits for generate" in page.tip(".pool .track")
    Select(page.all("select")[0]).select_by_index(1)
    assert page.tip("#peak .track") == "train: 58 GiB\ngiven_static 30 GiB\ngiven_active 28 GiB"


def test_a_short_peak_is_easy_to_hit(sim, page):
    sim("run", "-", scenario=chain(("long", "all", "100s", "1GiB"), ("brief", "all", "1ms", "70GiB"), iterations=2))
    page.open("stdin.h5")
    start = page.script("return instances.find((one) => one.task === 1).start")
    reach = 12 if page.is_phone else 5
    assert re.match(r"70 GiB at .*, the peak", page.tip_at("#memory", start, -reach))
    assert page.tip_at("#memory", start, -4 * reach).startswith("1 GiB")
    assert page.tip_at("#timeline", start, -reach, top=page.each(".rows span", "it.offsetTop")[1] + 12).startswith(
        "brief"
    )
    page.press("Zoom to the peak")
    assert page.script("return view.to - view.from") < 0.01


def test_long_names_are_whole_and_leave_room_for_the_bars(sim, page):
    names = [f"{'reward_model_of_the_agent_' * 3}{end}" for end in ("math", "code")]
    sim("run", "-", scenario=chain((names[0], "0-7", "1s", "1GiB"), (names[1], "8-15", "2s", "1GiB")))
    page.open("stdin.h5")
    for labels in (".rows span", "#placement .bar > :first-child", "#parts .bar > :first-child"):
        assert page.texts(labels)[:2] == names
        assert all(page.each(labels, "it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().left >= 0"))
    assert min(page.each(".track", "it.offsetWidth")) > page.width / 2
    assert page.tip_at("#timeline", 2, top=page.box("#timeline")["height"] - 30).startswith(names[1])


def test_a_large_job_in_the_dark(sim, page):
    sim("run", sim.example("deepseek-v3"), sets=["cluster.nodes=128", "workload.iterations=100", "workload.prompts=64"])
    page.open("deepseek-v3.h5", "dark")
    assert (sim.folder / "page.html").stat().st_size < 1e6
    assert page.each("body", "getComputedStyle(it).backgroundColor") == ["rgb(20, 23, 28)"]
    assert min(page.each(".track", "it.offsetWidth")) > page.width / 2
    assert page.texts(".pool strong") == ["Devices 0-1023: always busy"]
    page.press("All")
    devices, stack = map(Select, page.all("select"))
    devices.select_by_index(len(devices.options) - 1)
    stack.select_by_visible_text("by RPC")
    assert "train: " in page.tip("#memory")


def test_the_costs_and_the_caveats_stand_beside_the_answer(sim, page):
    sets = ["cluster.price=2.5", "workload.total_steps=1000", f"caveats=['not modelled: {'a.b_' * 30}=1', '{NAME}']"]
    sim("run", "-", scenario=chain(("r", "all", "36s", "7GiB")), sets=sets)
    page.open("stdin.h5")
    assert page.texts(".cards > div")[-2:] == ["0.4\nis the cost of a step", "10 h\nfor the whole run, which costs 400"]
    assert [text.endswith(("=1", NAME)) for text in page.texts(".finding")[-3:]] == [False, True, True]
