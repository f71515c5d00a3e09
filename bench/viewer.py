"""Measures the page: its first paint against speedscope's in one browser, and how long a zoom takes to draw.

The profile has 1,000,000 timed samples and 200,000 distinct stacks. Each viewer opens it from the disk as its own
command would. The exit status is 0 even where a target is missed: it is a measurement.
"""

import argparse
import base64
import importlib.util
import json
import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from harness import BUILD, PLATEAU, run, show

SPEEDSCOPE = "speedscope@1.25.0"
SYSTEM_PYTHON = "/usr/bin/python3"
SAMPLES, STACKS, FUNCTIONS = 1_000_000, 200_000, 5_000
DEEPEST = 40
ZOOMS = 40
PATIENCE_S = 60

# Both viewers write their labels on a canvas, so the frame after the first of the profile's names is the first paint.
WATCH_FOR_PAINT = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
window.painted = new Promise((resolve) => {
  CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
    if (text.includes("work_")) {
      CanvasRenderingContext2D.prototype.fillText = fillText;
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }
    fillText.call(this, text, ...place);
  };
});
"""

# Reading a pixel makes the browser finish drawing. Returns null if the click changed nothing.
ZOOM = """
const [across, row, done] = arguments;
const sheet = document.querySelector("#graph .sheet");
const { left, top, width } = sheet.getBoundingClientRect();
const [before, began] = [location.hash, performance.now()];
sheet.dispatchEvent(new MouseEvent("click", { clientX: left + across * width, clientY: top + 20 * row + 10 }));
const copy = new OffscreenCanvas(1, 1).getContext("2d");
copy.drawImage(sheet.previousElementSibling, 0, 0);
copy.getImageData(0, 0, 1, 1);
const ms = performance.now() - began;
setTimeout(() => done(location.hash === before ? null : ms), 60);
"""


def speedscope_page() -> Path:
    folder = BUILD / "speedscope"
    page = folder / "node_modules" / "speedscope" / "dist" / "release" / "index.html"
    if not page.exists():
        print(f"Installing speedscope in {folder}", flush=True)
        run(["npm", "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", SPEEDSCOPE])
    return page


def make_profile() -> bytes:
    """In speedscope's own format. Each stack branches off an earlier one, and a few are far hotter than the rest."""
    chance = random.Random(1)
    stacks: list[tuple[int, ...]] = [(0,)]
    known = set(stacks)
    while len(stacks) < STACKS:
        trunk = chance.choice(stacks)[: DEEPEST - 4]
        stack = trunk + tuple(chance.randrange(1, FUNCTIONS) for _ in range(chance.randint(1, 4)))
        if stack not in known:
            known.add(stack)
            stacks.append(stack)
    samples = stacks + [stacks[int(STACKS * chance.random() ** 3)] for _ in range(SAMPLES - STACKS)]
    chance.shuffle(samples)
    profile = {"type": "sampled", "name": "main", "unit": "milliseconds", "startValue": 0, "endValue": SAMPLES}
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": f"work_{index}"} for index in range(FUNCTIONS)]},
        "profiles": [profile | {"samples": samples, "weights": [1] * SAMPLES}],
    }
    return json.dumps(document, separators=(",", ":")).encode()


def start_browser() -> Any:
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"]
    # speedscope needs WebGL, which without a GPU is done in software.
    flags = ["headless", "window-size=1400,900", "disable-quic", "enable-unsafe-swiftshader", *quiet]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    service = importlib.import_module("selenium.webdriver.chrome.service").Service(shutil.which("chromedriver"))
    browser = webdriver.Chrome(service=service, options=options)
    browser.set_script_timeout(PATIENCE_S)
    browser.set_page_load_timeout(PATIENCE_S)
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH_FOR_PAINT})
    return browser


def cpu_seconds(browser: Any) -> float:
    """Of the page's main thread. Unlike the clock, this holds on a busy machine."""
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))


def seconds_to_paint(browser: Any, address: str) -> tuple[float, float]:
    """By the clock, and in CPU time."""
    browser.get("about:blank")
    browser.execute_cdp_cmd("Performance.disable", {})
    browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    browser.get(address)
    return browser.execute_async_script("painted.then(arguments[0])") / 1000, cpu_seconds(browser)


def zoom_times_ms(browser: Any, address: str) -> list[tuple[float, float]]:
    """Into a box near the root, into one under that, and out again. The CPU time includes what follows the drawing."""
    seconds_to_paint(browser, address)
    time.sleep(0.5)  # As a reader would look before clicking.
    chance = random.Random(2)
    times: list[tuple[float, float]] = []
    while len(times) < ZOOMS:
        for row in (chance.randint(2, 4), chance.randint(5, 8), 0):
            began = cpu_seconds(browser)
            ms = browser.execute_async_script(ZOOM, chance.random(), row)
            times += [] if ms is None else [(ms, 1000 * (cpu_seconds(browser) - began))]
    return times


def seconds_to_paint_or_none(browser: Any, address: str) -> tuple[float, float] | None:
    try:
        return seconds_to_paint(browser, address)
    except importlib.import_module("selenium.common.exceptions").TimeoutException:
        return None


def report_paint(clock: str, ours: float, theirs: float, bound: str = "") -> None:
    print(f"First paint, {clock}: {ours:.2f} s; speedscope's {bound}{theirs:.2f} s.")
    show(f"first paint, {clock}: theirs over ours", f"{bound}{theirs / ours:.1f}x", "at least 3x", theirs >= 3 * ours)


def report_zooms(clock: str, zooms_ms: list[float]) -> None:
    for what, ms in [("median", median(zooms_ms)), ("95th percentile", sorted(zooms_ms)[int(0.95 * len(zooms_ms))])]:
        show(f"a zoom, {clock}: {what}", f"{ms:.1f} ms", "at most 16 ms", ms <= 16)


def main() -> None:
    if not importlib.util.find_spec("selenium") and sys.executable != SYSTEM_PYTHON:
        os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, *sys.argv])  # The distribution's selenium serves its own Python.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        source, page, script = (Path(name, each) for each in ("profile.speedscope.json", "page.html", "profile.js"))
        profile = make_profile()
        source.write_bytes(profile)
        script.write_text(f'speedscope.loadFileFromBase64("{source.name}", "{base64.b64encode(profile).decode()}")')
        began = time.monotonic()
        run([PLATEAU, "flame", "-o", str(page), str(source)])
        writing = time.monotonic() - began
        # By default it would draw every sample in order of time, which is far more work than our graph.
        peer = f"{speedscope_page().as_uri()}#localProfilePath={script}&view=left-heavy"
        browser = start_browser()
        try:
            paints = [seconds_to_paint(browser, page.as_uri()) for _ in range(rounds)]
            zooms = zoom_times_ms(browser, page.as_uri())
            theirs = seconds_to_paint_or_none(browser, peer)  # Once, and last: it may leave the tab busy.
        finally:
            browser.quit()
        print(f"The page is {page.stat().st_size / 1e6:.1f} MB, and took {writing:.2f} s to write.")
    if not theirs:
        report_paint("by the clock", median(paint[0] for paint in paints), PATIENCE_S, "over ")
    for index, clock in enumerate(["by the clock", "in CPU time"]):
        if theirs:
            report_paint(clock, median(paint[index] for paint in paints), theirs[index])
        report_zooms(clock, [zoom[index] for zoom in zooms])


if __name__ == "__main__":
    main()
