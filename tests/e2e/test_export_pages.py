"""Flame graphs and speedscope, in their real readers."""

import base64
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from browser import Browser
from exporting import ESCAPED_FUNCTION, ODD_FUNCTION, Exporting, measured, medley, npm_file
from harness import require

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SVG = "{http://www.w3.org/2000/svg}"
BOX = """(name) => {
    const boxes = [...document.querySelectorAll("#boxes svg")];
    const box = boxes.find((each) => each.firstChild.textContent.startsWith(name + " ("));
    const { x, y, width } = box.children[1].getBoundingClientRect();
    return { x: x + width / 2, y: y + 8, width, label: box.lastChild.textContent };
}"""
DETAILS = "() => document.getElementById('details').textContent"
ROWS = """() => [...document.querySelectorAll("tr")].map((row) =>
    [...row.cells].map((cell) => cell.textContent))"""


class FlameGraph(Exporting):
    def test_its_boxes_are_the_folded_stacks(self):
        def check(*only):
            options = "--process-frames", "--thread-frames", *only
            path = self.export("run.svg", "--metric=alloc-bytes", "--min-percent=0", *options)
            boxes = ElementTree.parse(path).findall(f"{SVG}svg/{SVG}svg")
            drawn = Counter((int(box.get("y")) // 18, int(box.get("data-cost"))) for box in boxes)
            costs = Counter()
            for stack, cost in medley().folded("alloc-bytes", *options):
                frames = tuple(stack.split(";"))
                costs.update({frames[:depth]: cost for depth in range(len(frames) + 1)})
            self.assertEqual(drawn, Counter((len(frames), cost) for frames, cost in costs.items()))

        self.for_each_filter(check)

    def test_flamegraph_pl_reads_the_folded_stacks(self):
        if not FLAMEGRAPH_PL.exists():
            self.skipTest("libdevel-nytprof-perl is not installed")
        path = self.export("run.folded", "--thread-frames")
        drawing = self.consume("perl", FLAMEGRAPH_PL, "--countname=allocs", "--minwidth=0", path)
        titles = [title.text for title in ElementTree.fromstring(drawing).iter(f"{SVG}title")]
        costs = dict(re.fullmatch(r"(.*) \((\d+) allocs, .*", title).groups() for title in titles)
        self.assertEqual((int(costs["all"]), costs["hoard"]), (measured()["allocs"], "100"))
        self.assertEqual([costs[name] for name in costs if name.startswith("longxxx")], ["1"])


class InBrowser(Exporting):
    @classmethod
    def setUpClass(cls):
        require("chromium")
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def test_the_flame_graph_hovers_zooms_and_searches(self):
        browser, total = self.browser, measured()["allocs"]
        browser.open(self.export("run.svg"))
        whole, odd = browser.run(BOX, "all"), browser.run(BOX, ESCAPED_FUNCTION)
        self.assertAlmostEqual(odd["width"] / whole["width"], 40 / total, delta=0.005)
        browser.mouse("Moved", odd["x"], odd["y"])
        self.assertEqual(browser.run(DETAILS), f"{ESCAPED_FUNCTION} (40 allocs, {40 / total:.2%})")

        browser.click(odd["x"], odd["y"])
        widths = [browser.run(BOX, name)["width"] for name in (ESCAPED_FUNCTION, "hoard")]
        self.assertEqual([round(width / whole["width"], 2) for width in widths], [1, 0])
        browser.press("Escape")
        self.assertEqual(browser.run(BOX, ESCAPED_FUNCTION), odd)

        browser.press(*"/PiNg")
        self.assertRegex(browser.run(DETAILS), f"^{32 / total:.1%} ")
        self.assertEqual(browser.problems, [])
        self.assertEqual({url.partition(":")[0] for url in browser.requests} - {"data"}, {"file"})

    def test_speedscope_agrees(self):
        content = base64.b64encode(self.export("run.speedscope.json").read_bytes()).decode()
        script = self.folder / "load.js"
        script.write_text(f"speedscope.loadFileFromBase64('run.json', '{content}')")
        page = npm_file("speedscope/dist/release/index.html")
        self.browser.open(page, f"localProfilePath={script}&view=sandwich")
        self.browser.wait_for("/went wrong|pong/.test(document.body.textContent)")
        rows = [row for row in self.browser.run(ROWS) if len(row) == 3 and "%" in row[0]]
        costs = {name: [int(re.match(r"\d+", cell)[0]) for cell in cells] for *cells, name in rows}
        self.assertEqual(sum(own for _, own in costs.values()), measured()["allocs"])
        self.assertEqual((costs["ping"], costs[ODD_FUNCTION]), ([32, 24], [40, 40]))
