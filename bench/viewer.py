"""The viewer on large captures: writing its page, opening that in Chromium, and zooming."""

import contextlib
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from exports import build_large_runs, measure_formats
from measure import WORKLOADS, Bench, output

sys.path.append(str(WORKLOADS.parents[1]))
from tests.e2e.browser import Browser  # noqa: E402

MEGABYTE = 1e6
# Reading a pixel makes the browser carry out the drawing that it has put off.
FINISH = """() => {
    for (const canvas of document.querySelectorAll("canvas"))
        canvas.getContext("2d").getImageData(0, 0, 1, 1);
    document.body.getBoundingClientRect();
    return performance.now();
}"""
TIME_INPUT = f"""() => {{
    let start;
    for (const type of ["click", "keydown"]) {{
        addEventListener(type, () => (start = performance.now()), true);
        addEventListener(type, () => (window.lastInputMs = ({FINISH})() - start));
    }}
}}"""
FLAME_CORNER = """() => {
    const { x, y } = document.querySelector(".flame canvas").getBoundingClientRect();
    return [x, y];
}"""


def opening_s(bench: Bench, browser: Browser, page: Path, view: str) -> float:
    """From the start of the navigation until all is drawn."""

    def once() -> float:
        browser.open(page, view)
        return float(browser.run(FINISH)) / 1000

    return min(once() for _ in range(bench.runs))


def slowest_zoom_ms(
    bench: Bench, browser: Browser, page: Path, view: str, zoom: Callable[[int], None]
) -> float:
    """The slowest of eight steps, each as its median over pages that were opened anew."""

    def step(number: int) -> float:
        before = browser.run("() => performance.getEntriesByName('show')[0].startTime")
        zoom(number)
        if browser.run("() => performance.getEntriesByName('show')[0].startTime") == before:
            sys.exit(f"step {number} of zooming changed nothing in {page}")
        return float(browser.run("() => lastInputMs"))

    def once() -> list[float]:
        browser.open(page, view)
        browser.run(TIME_INPUT)
        # A user looks before the first click.
        browser.run("() => new Promise((resolve) => setTimeout(resolve, 500))")
        return [step(number) for number in range(8)]

    rounds = [once() for _ in range(bench.runs)]
    return max(float(statistics.median(times)) for times in zip(*rounds))


def measure_page(bench: Bench, browser: Browser, name: str) -> Path:
    page = Path("page.html")
    measure_formats(bench, name, ["html"])
    output([bench.prof, "export", "-o", page, "run.prof"])
    for view in "summary", "flame":
        opening = opening_s(bench, browser, page, f"tab={view}&metric=allocs")
        bench.check(f"{name}: interactive, on the {view} view", opening, "s", most=2)
    return page


def viewer(bench: Bench) -> None:
    build_large_runs()
    with contextlib.closing(Browser()) as browser:

        def click_box(number: int) -> None:
            x, y = browser.run(FLAME_CORNER)
            browser.click(x + 20, y + 22 + 21 * (1, 2, 3, 5, 8, 12, 2, 0)[number])

        def zoom_timeline(number: int) -> None:
            browser.press("wwwwssss"[number])

        page = measure_page(bench, browser, "1M nodes")
        for name, view in ("top-down", ""), ("bottom-up", "&bottomUp=true"):
            zoom = slowest_zoom_ms(
                bench, browser, page, f"tab=flame&metric=allocs{view}", click_box
            )
            bench.check(f"1M nodes: a zoom, {name}", zoom, "ms", most=50)
        page = measure_page(bench, browser, "1M zones")
        zoom = slowest_zoom_ms(bench, browser, page, "timeline=tall", zoom_timeline)
        bench.check("1M zones: a zoom of the timeline", zoom, "ms", most=50)
        if browser.problems:
            sys.exit(browser.problems[0])

    output(bench.profiled(bench.workloads["cc1plus"]))
    output([bench.prof, "export", "-o", page, "run.prof"])
    bench.check("cc1plus: the page", page.stat().st_size / MEGABYTE, "MB", most=5)


SECTIONS = [viewer]
