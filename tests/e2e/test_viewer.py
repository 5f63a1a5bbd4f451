"""prof view, and its page as a user works it."""

import gzip
import shutil
import stat

from harness import PROF, PROF_RUN, ROOT, Capture, EndToEnd, wait_for
from program import HERE
from viewing import HEIGHT, WIDTH, Viewing, server

SOURCE = HERE / "programs" / "server.c"
MARKUP = "<img src=x onerror=alert(1)></script><!--&amp;'"
# Where lanes of the server's timeline are.
MARKERS_Y, PROCESS_Y, FRAMES_Y = 123, 142, 189


class Names(Viewing):
    def test_functions_of_one_short_name_are_told_apart(self):
        for name, count in ("a", 1), ("b", 2):
            (self.folder / f"{name}.cc").write_text(
                f"static void init() {{ for (int i = 0; i < {count}; i++) new int; }}\n"
                f"void {name}() {{ init(); }}\n"
            )
        (self.folder / "main.cc").write_text(
            "void a(), b();\ntemplate <int N> void fill() { for (int i = N; i--;) new int; }\n"
            "int main() { a(); b(); fill<3>(); fill<4>(); }\n"
        )
        self.assert_ended(
            self.execute("c++", "-g", "a.cc", "b.cc", "main.cc", "-o", "app"), stdout=""
        )
        self.assert_ended(self.execute(PROF_RUN, "-q", "-o", self.capture.path, "./app"), stdout="")
        self.view(self.capture, "--focus=main", tab="functions", metric="allocs")
        self.assertEqual(
            self.texts(".window .row > :nth-child(5)"),
            ["fill<4>()", "fill<3>()", "init (b.cc)", "init (a.cc)", "main", "b", "a"],
        )


class Command(EndToEnd):
    def setUp(self):
        super().setUp()
        shutil.copy(ROOT / "tests" / "captures" / "version-1.prof", self.capture.path)
        self.page = self.folder / "run.prof.html"

    def test_it_opens_a_private_page_that_export_writes_too(self):
        opener = {"BROWSER": "no-such-browser:sh -c 'echo $0 > opened'"}
        self.assertEqual(self.execute(PROF, "view", "run.prof", env=opener).status, 0)
        opened = self.folder / "opened"
        wait_for(lambda: opened.exists() and opened.read_text(), "the browser")
        self.assertEqual(opened.read_text(), self.page.as_uri() + "\n")
        self.assertEqual(stat.S_IMODE(self.page.stat().st_mode), 0o600)
        self.assertEqual(self.capture.ask("export", "--format=html"), self.page.read_text())

    def test_a_named_file_is_private_too(self):
        page = self.capture.ask("view", "-o", "-")
        for command, name in ("view", "a.html.gz"), ("export", "b.html.gz"), ("export", "c.svg"):
            self.capture.ask(command, "-o", path := self.folder / name)
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
            if path.suffix == ".gz":
                self.assertEqual(gzip.decompress(path.read_bytes()).decode(), page)

    def test_it_replaces_only_its_own_page(self):
        self.page.write_text("mine")
        outcome = self.execute(PROF, "view", "run.prof", env={"TMPDIR": self.folder})
        self.assert_one_line(outcome.stderr, r"wrote .*/prof-\w+\.html; there is no browser")
        self.assertEqual(self.page.read_text(), "mine")

    def test_mistakes(self):
        for arguments, cause in [
            (["run.prof"] * 3, "3 captures"),
            (["-o", "run.prof", "run.prof"], "run.prof"),
            (["--metric=cycles", "run.prof"], "cycles was not measured"),
        ]:
            self.assert_refused(self.execute(PROF, "view", *arguments), 2, cause)
        self.assertEqual(self.files(), ["run.prof"])

    def test_captures_with_no_metric_in_common_are_not_compared(self):
        self.execute(PROF_RUN, "-qo", "old.prof", "--heap=off", "true")
        self.execute(PROF_RUN, "-qo", "new.prof", "--cpu=off", "--waits=off", "true")
        for command in "view", "diff":
            outcome = self.execute(PROF, command, "old.prof", "new.prof")
            self.assert_refused(outcome, 2, "old.prof: allocs was not measured")


class Page(Viewing):
    def test_findings_link_to_their_evidence(self):
        self.view("--source", server("64"))
        self.assertRegex(self.text(".notes"), "COVERAGE2 of 2 processes")
        self.click(".headline a", "parse_header")
        self.assertIn("Callers of parse_header", self.text(".chip"))
        self.assertRegex(self.text(".status"), "^parse_headerTotal 704 ")

        self.go()
        self.click(".card.heap .place", "server.c")
        self.assertRegex(self.text(".listing [aria-selected=true]"), r"^640640.*// field")

        self.go()
        for title in self.texts(".card h3"):
            self.go()
            self.click(".card h3 a", title)
            self.assertNotEqual(self.text(".tab[aria-current=page]"), "Summary", title)
            self.assertEqual(self.texts(".empty"), [], title)

    def test_clicks_on_the_timeline_select_a_frame_and_a_process(self):
        report = server("64").json()
        (frames,) = report["frames"]
        start = frames["worst"]["start_ns"]
        end = start + frames["worst_ns"]
        self.view(server("64"), left=start - 1000, right=end + 1000)
        self.browser.click(*self.timeline_point(0.5, FRAMES_Y))
        self.assertEqual([int(self.state()[key]) for key in ("from", "to")], [start, end])
        self.browser.click(*self.timeline_point(-0.1, PROCESS_Y))
        self.assertIn(f"server (pid {report['processes'][0]['pid']})", self.text(".chip"))

    def test_a_click_on_a_row_outlasts_a_change_of_the_tables_width(self):
        self.view(server("64"), tab="functions", metric="allocs")
        box = self.bounds(".row", "checksum")
        press = {"x": box["x"] + 20, "y": box["y"] + 9, "button": "left", "clickCount": 1}
        self.browser.mouse("Pressed", **press)
        self.browser.run("() => document.querySelector('.table').style.maxWidth = '900px'")
        self.browser.run(
            "async () => { for (const _ of 'ab') await new Promise(requestAnimationFrame); }"
        )
        self.browser.mouse("Released", **press)
        self.assertEqual(self.text(".details h2"), "checksum")

    def test_source_text_is_there_only_when_asked_for(self):
        self.view(server("64"), tab="source", metric="allocs")
        self.assertIn("no source text", self.text(".file"))
        self.assertEqual([t for t in self.texts(".window .code") if not t.startswith("in ")], [])

    def test_zoom_search_and_focus_are_kept_in_the_address(self):
        self.view(server("64"), tab="flame", metric="allocs")
        self.browser.press("/", *"cache", "Enter")
        self.assertEqual(self.values(".details a"), {"cache_store": 64})
        self.browser.press("Escape")
        self.click_box(2)
        self.assertRegex(self.text(".status"), "^parse_requestTotal 1,024 ")
        self.browser.press("ArrowDown", "ArrowRight", "Enter")
        self.assertRegex(self.text(".status"), "^parse_valueTotal 320 ")
        self.browser.press("/", *"PARSE_*er", "Enter")
        self.assertRegex(self.text(".found"), "^1 function: 704, ")

        before = self.text("body")
        self.view(server("64"), **self.state())
        self.assertEqual(self.text("body"), before)

        self.browser.press("f")
        self.assertIn("Inside parse_value", self.text(".chip"))
        self.browser.press("b")
        self.click_box(1)
        self.assertRegex(self.text(".status"), "^parse_requestTotal 320 ")
        self.browser.press(*["Escape"] * 3)
        self.click_box(1)
        self.assertRegex(self.text(".status"), "^parse_headerTotal 640 ")
        self.browser.run("() => history.back()")
        self.browser.wait_for("document.querySelector('.status b').textContent == 'all'")

    def test_the_keyboard_reaches_everything_on_a_small_screen(self):
        self.addCleanup(self.browser.resize, WIDTH, HEIGHT)
        self.browser.resize(1024, 640)
        self.view(server("64"))
        self.browser.press("r", "ArrowRight", "ArrowRight", "z", "w", "d")
        self.assertEqual(set(self.state()), {"from", "to", "left", "right"})
        overflows = "() => [...document.querySelectorAll('.tab, .chip, .tool, .toolbar input')]"
        overflows += ".some((e) => e.getBoundingClientRect().right > innerWidth)"
        for title in self.texts(".tab"):
            self.assertEqual(self.text(".tab[aria-current=page]"), title)
            self.assertFalse(self.browser.run(overflows), title)
            self.browser.press("]")

        self.go(tab="functions", metric="allocs")
        self.click("[role=columnheader] button", "Function")
        names = [row["Function"] for row in self.rows("Functions")]
        self.assertEqual(names, sorted(names))

        background = "() => getComputedStyle(document.body).backgroundColor"
        light = self.browser.run(background)
        self.browser.press("l", "?")
        self.assertLess(self.browser.run(background), light)
        self.assertIn("Light or dark", self.text("dialog[open]"))

    def test_an_address_that_makes_no_sense_still_opens(self):
        self.view(server("64"))
        names = "from to left right process thread zone focus zoom selected file line".split()
        for tab in "summary", "flame", "functions", "source", "chart", "zones", "constructor":
            self.go(tab=tab, metric="x", sort="x", **dict.fromkeys(names, 999999999999))
            self.assertNotEqual(self.text("main"), "")

    def test_names_full_of_markup_stay_text(self):
        symbol = MARKUP.replace(" ", "_")
        source = shutil.copy(SOURCE, self.folder / "<b>.c")
        flags = "-O1", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}"
        self.assertEqual(self.execute("cc", *flags, source, "-o", "<i>").status, 0)
        self.execute("objcopy", "--strip-debug", f"--redefine-sym=parse_header={symbol}", "<i>")
        self.execute(*self.profiled, "./<i>", "8", "0", MARKUP)
        hostile = Capture(self.capture.path.rename(self.folder / "<u>.prof"))
        self.view(hostile)
        self.assertEqual(self.browser.run("() => document.title"), "<i> – prof")

        expected = {
            "summary": symbol,
            "functions": symbol,
            "chart": symbol,
            "zones": MARKUP,
            "markers": MARKUP,
            "threads": MARKUP[:15],
            "processes": "<i>",
        }
        titles = "() => [...document.querySelectorAll('main [title]')].map((e) => e.title).join()"
        for tab, text in expected.items():
            self.go(tab=tab, metric="allocs")
            self.assertIn(text, self.text("main") + self.browser.run(titles))
            self.assertEqual(self.texts("img, i, u, body script"), [])
        report = hostile.json()
        (marker,) = (each for each in report["markers"] if each["text"] == MARKUP)
        self.go(left=marker["time_ns"] - 100, right=marker["time_ns"] + 100)
        self.browser.mouse("Moved", *self.timeline_point(0.5, MARKERS_Y))
        self.browser.wait_for("document.querySelector('.tooltip:not([hidden])')")
        self.assertEqual(self.text(".tooltip b"), MARKUP)

        self.go(tab="flame", metric="allocs", search=symbol)
        self.click_box(3)
        self.assertIn(symbol, self.text(".details"))
        self.assertRegex(self.text(".found"), "^1 function: 88, ")

    def test_a_file_that_is_cut_short_says_so(self):
        self.view(server("64"))
        self.page.write_text(self.page.read_text()[:-400])
        self.browser.open(self.page)
        self.assertIn("may be cut short", self.text("body"))
        self.browser.problems.clear()
