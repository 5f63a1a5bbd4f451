"""Opens the viewer's pages in one browser, and reads and works them as a user does."""

import atexit
import functools
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from browser import Browser
from harness import PROF, PROF_RUN, Capture, EndToEnd, require, run
from program import build

# Tables make elements only for the rows on the screen.
WIDTH, HEIGHT = 1366, 1200
LABELS_WIDTH, RIGHT_MARGIN, FLAME_MARGIN, FLAME_ROW = 176, 12, 12, 21

ROWS = """(label) => {
    const table = document.querySelector(`[role=grid][aria-label="${label}"]`);
    const titles = [...table.querySelectorAll("[role=columnheader]")].map((h) => h.textContent);
    const read = ({ dataset, title, textContent }) =>
        dataset.value ? Number(dataset.value) : title || textContent;
    return [...table.querySelectorAll(".window .row")].map((row) =>
        Object.fromEntries([...row.children].map((cell, i) => [titles[i], read(cell)])));
}"""
BOUNDS = """(selector, text) => {
    const all = [...document.querySelectorAll(selector)];
    const element = all.find((e) => e.textContent.includes(text));
    element.scrollIntoView({ block: "nearest" });
    return element.getClientRects()[0].toJSON();
}"""
GO = """(hash) => {
    history.replaceState(null, "", hash);
    dispatchEvent(new PopStateEvent("popstate"));
}"""
# In one go, and without a history of the steps, which is most of the browser's work.
TOTALS = """() => {
    const menu = document.querySelector("select");
    history.pushState = history.replaceState = () => {};
    const totals = [...menu.options].map(({ value }) => {
        menu.value = value;
        menu.dispatchEvent(new Event("change"));
        const total = document.querySelector(".total b");
        return [value, total && Number(total.dataset.value)];
    });
    delete history.pushState;
    delete history.replaceState;
    return Object.fromEntries(totals);
}"""


@functools.cache
def browser():
    require("chromium")
    shared = Browser(WIDTH, HEIGHT)
    atexit.register(shared.close)
    return shared


@functools.cache
def shared_folder():
    folder = tempfile.TemporaryDirectory(prefix="prof-pages-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


@functools.cache
def server(*arguments, options=("--leaks=on",)):
    """A capture of programs/server.c, which all tests share."""
    path = shared_folder() / f"server-{len(list(shared_folder().iterdir()))}.prof"
    program = build("programs/server.c").path
    outcome = run([PROF_RUN, "-q", *options, "-o", path, "--", program, *arguments])
    assert outcome.status == 0, outcome
    return Capture(path)


class Viewing(EndToEnd):
    """After each test, the page must have had no error, and have fetched nothing."""

    def setUp(self):
        super().setUp()
        self.browser = browser()
        self.page = self.folder / "page.html"

    def tearDown(self):
        problems, requests = self.browser.problems, self.browser.requests
        self.browser.problems, self.browser.requests = [], []
        self.assertEqual(problems, [])
        own = self.page.as_uri(), "data:"
        self.assertEqual([url for url in requests if not url.startswith(own)], [])

    def view(self, *arguments, **state):
        paths = [getattr(argument, "path", argument) for argument in arguments]
        outcome = self.execute(PROF, "view", "--no-open", "-o", self.page, *paths)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        self.browser.open(self.page, urlencode(state))

    def go(self, **state):
        self.browser.run(GO, "#" + urlencode(state))

    def state(self):
        """What the address has, once it is up to date."""
        self.browser.run("() => dispatchEvent(new Event('blur'))")
        return dict(parse_qsl(self.browser.run("() => location.hash.slice(1)")))

    def texts(self, selector):
        return self.browser.run(
            "(s) => [...document.querySelectorAll(s)].map((e) => e.textContent)", selector
        )

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def values(self, selector):
        """The exact figures of entries, by their titles."""
        read = "(s) => [...document.querySelectorAll(s)].map((e) => [e.title, +e.dataset.value])"
        return dict(self.browser.run(read, f"{selector}[data-value]"))

    def totals(self, **state):
        """By metric; None where the page says that it was not measured."""
        self.go(**state | {"tab": "flame", "idle": "true"})
        return self.browser.run(TOTALS)

    def rows(self, label):
        return self.browser.run(ROWS, label)

    def bounds(self, selector, text=""):
        return self.browser.run(BOUNDS, selector, text)

    def click(self, selector, text=""):
        box = self.bounds(selector, text)
        self.browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click_box(self, depth):
        """The widest box of that row of the flame graph."""
        box = self.bounds(".flame canvas")
        self.browser.click(
            box["x"] + FLAME_MARGIN + 3, box["y"] + FLAME_MARGIN + FLAME_ROW * depth + 9
        )

    def timeline_point(self, part, y=40):
        box = self.bounds(".lanes canvas")
        width = box["width"] - LABELS_WIDTH - RIGHT_MARGIN
        return box["x"] + LABELS_WIDTH + width * part, box["y"] + y

    def drag(self, start, end):
        """Selects from one part of the timeline's width to another; returns the same as options."""
        self.browser.drag(*self.timeline_point(start), self.timeline_point(end)[0])
        return window(self.state())


def window(state):
    return [f"--{end}={state[end]}ns" for end in ("from", "to") if end in state]
