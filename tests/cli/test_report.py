"""The pages, in headless Chromium."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

NAME = "</script><img src=x onerror=alert(1)>"
SCENARIO = {
    "name": NAME,
    "cluster": {"device": "h20"},
    "models": {"m": {}},
    "workload": {"iterations": 3},
    "rpcs": {NAME: {"type": "infer", "model": "m"}},
    "placement": {NAME: {"mesh": "all", "cost": {"time": "10s", "active": "7GiB"}}},
}


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "disable-dev-shm-usage", "window-size=1200,1400"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def open_report(sim, browser):
    def open_it(file):
        sim("report", file, "--output", "page.html")
        browser.get((sim.folder / "page.html").as_uri())
        browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    yield open_it
    assert browser.get_log("browser") == []
    assert browser.find_elements(By.TAG_NAME, "img") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def hover(browser, element, x=0, y=0):
    ActionChains(browser, duration=0).move_to_element_with_offset(element, x, y).perform()
    return browser.find_element(By.ID, "tip").text


def shown_seconds(browser):
    return [float(text) for text in re.findall(r"([\d.]+) s", browser.find_element(By.ID, "range").text)[:2]]


def test_hover_and_zoom_work_and_names_stay_text(sim, browser, open_report):
    sim("run", "-", scenario=SCENARIO)
    open_report("stdin.h5")
    assert browser.title == browser.find_element(By.TAG_NAME, "h1").text == NAME
    timeline = browser.find_element(By.ID, "timeline")
    assert hover(browser, timeline, 80, -10).startswith(f"{NAME}, iteration 1\n10 s from 10 s")
    assert "given_active: 7 GiB" in hover(browser, browser.find_element(By.ID, "memory"))

    assert shown_seconds(browser) == [0, 30]
    browser.find_element(By.XPATH, "//button[.='Zoom in']").click()
    assert shown_seconds(browser) == [7.5, 22.5]
    ActionChains(browser, duration=0).drag_and_drop_by_offset(timeline, 600, 0).perform()
    assert shown_seconds(browser) == [0, 15]
    assert "iteration 0" in hover(browser, timeline, 80, -10)
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(timeline), 0, -200).pause(0.3).perform()
    start, end = shown_seconds(browser)
    assert 0 < start < end < 15


def test_a_large_job_in_the_dark(sim, browser, open_report):
    sim("run", sim.example("deepseek-v3"), sets=["cluster.nodes=128", "workload.iterations=100", "workload.prompts=64"])
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    )
    open_report("deepseek-v3.h5")
    assert (sim.folder / "page.html").stat().st_size < 1e6
    assert browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color") == "rgba(20, 23, 28, 1)"
    browser.find_element(By.XPATH, "//button[.='All']").click()
    devices, stack = map(Select, browser.find_elements(By.TAG_NAME, "select"))
    devices.select_by_index(len(devices.options) - 1)
    stack.select_by_visible_text("by RPC")
    assert "train: " in hover(browser, browser.find_element(By.ID, "memory"))


@pytest.mark.parametrize("file", ["rows.csv", "rows.h5"])
def test_a_sweep(sim, browser, open_report, file):
    grid = ["--vary", "cluster.nodes=0,1,2", "--vary", f"name={NAME},b"]
    sim("sweep", "-", *grid, "--output", file, scenario=SCENARIO)
    open_report(file)
    assert "4 of 6" in browser.find_element(By.CLASS_NAME, "cards").text
    assert [NAME in row.text for row in browser.find_elements(By.CLASS_NAME, "front")] == [True, False]
    dots = browser.find_elements(By.TAG_NAME, "circle")
    assert len(dots) == 2 * 4
    assert "cluster.nodes = 1" in hover(browser, dots[-1])
    Select(browser.find_elements(By.TAG_NAME, "select")[1]).select_by_visible_text("name")
    assert "cluster.nodes = 2" in browser.find_element(By.CLASS_NAME, "legend").text
