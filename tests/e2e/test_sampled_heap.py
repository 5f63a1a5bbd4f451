"""--heap=sampled: estimates hold against the exact figures, and say that they are estimates."""

import gzip
import json
import statistics

from harness import PROF, PROF_RUN, Capture, EndToEnd
from program import build

ESTIMATED = "allocs", "alloc-bytes", "peak-bytes", "live-allocs", "live-bytes"
SITES = "tiny", "small", "medium", "near_the_mean", "large", "kept", "unmoved"


def by_function(report):
    return {site["function"]: site for site in report["sites"]}


class SampledHeap(EndToEnd):
    def record(self, *options, name="run.prof", arguments=()):
        command = *build("programs/rhythms.c").command, *arguments
        quiet = "-q", "--cpu=off", "--waits=off"
        self.assert_ended(self.execute(PROF_RUN, *quiet, "-o", name, *options, *command))
        return Capture(self.folder / name)

    def sample(self, seed, size="64K", **others):
        options = "--heap=sampled", f"--sample-bytes={size}", f"--sample-seed={seed}"
        return self.record(*options, **others)

    def test_periodic_patterns_are_estimated_within_the_error_and_without_bias(self):
        exact = self.record().json()
        self.assertIsNone(exact["estimate"])
        misses, checks, ratios = 0, 0, {name: [] for name in SITES}
        for seed in range(1, 17):
            report = self.sample(seed).json()
            self.assertEqual((report["complete"], report["coverage"]["gaps"]), (True, []))
            figures = [(exact["totals"], report["totals"], report["estimate"]["errors"])]
            for name in SITES:
                truth, site = by_function(exact)[name]["totals"], by_function(report)[name]
                figures.append((truth, site["totals"], site["errors"]))
                ratios[name].append(site["totals"]["allocs"] / truth["allocs"])
            for truth, estimate, errors in figures:
                for metric in ESTIMATED:
                    distance = abs(estimate[metric] - truth[metric])
                    self.assertLessEqual(distance, 2 * errors[metric], (seed, metric, estimate))
                    misses += distance > errors[metric]
                    checks += 1
            errors = report["estimate"]["errors"]
            self.assertLess(errors["alloc-bytes"], 0.03 * exact["totals"]["alloc-bytes"])
        self.assertLessEqual(misses, 0.05 * checks)
        for name, values in ratios.items():
            spread = statistics.stdev(values) / len(values) ** 0.5
            self.assertLessEqual(abs(statistics.mean(values) - 1), 3.5 * spread, name)
        self.assertEqual(set(ratios["large"]), {1})

    def test_each_sampled_block_is_freed_and_a_failed_realloc_frees_none(self):
        sites = by_function(self.sample(1, "2K").json())
        for name in "tiny", "small", "medium", "near_the_mean":
            self.assertEqual(sites[name]["totals"]["live-bytes"], 0, name)
        for name in "kept", "unmoved":
            totals = sites[name]["totals"]
            self.assertEqual(totals["live-bytes"], totals["alloc-bytes"], name)

    def test_sampling_each_byte_gives_the_exact_figures(self):
        exact, sampled = self.record().json()["totals"], self.sample(1, "1").json()["totals"]
        self.assertEqual(*([totals[name] for name in ESTIMATED] for totals in (exact, sampled)))

    def test_a_seed_repeats_its_sample(self):
        first, again, other = (self.sample(seed).folded() for seed in (7, 7, 8))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_reports_mark_estimates_and_leave_out_what_needs_every_block(self):
        capture = self.sample(1)
        self.assertRegex(capture.ask("report"), r"ESTIMATED heap, from a sample in each 64.0 KiB")
        self.assertRegex(capture.ask("report", "--summary"), r"ALLOCS +[\d,]+ ±[\d,]+ allocations")
        self.assertRegex(capture.ask("report", "--sites"), r"% +±\d+% .* medium ")
        totals = capture.json()["totals"]
        for metric in "temp-allocs", "resident-bytes", "leaked-bytes":
            self.assertIsNone(totals[metric])
        outcome = self.execute(PROF, "report", "--metric", "temp-allocs", capture.path)
        self.assert_refused(outcome, 2, "the heap was sampled")

    def test_annotations_and_exports_say_that_they_are_estimates(self):
        capture = self.sample(1)
        text = self.execute(PROF, "annotate", capture.path, "medium").stdout
        self.assertRegex(text, r"(?s)ESTIMATED heap.*COST +allocs: [\d,]+ ±[\d,]+, ")
        found = json.loads(self.execute(PROF, "annotate", "--json", capture.path, "medium").stdout)
        self.assertEqual(found["estimate"]["sample_bytes"], 65536)
        self.assertTrue(0 < abs(found["total"] - 120000) <= found["error"])
        for name in "pprof", "firefox", "chrome", "speedscope", "callgrind", "massif", "dot", "svg":
            outcome = self.execute(PROF, "export", "--format", name, "-o", "out", capture.path)
            self.assertIn("estimates", outcome.stderr, name)
            data = (self.folder / "out").read_bytes()
            data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
            self.assertIn(b"estimate", data.lower(), name)

    def diff(self, old, new, metric):
        arguments = "diff", "--json", "--limit=0", "--metric", metric, old.path, new.path
        found = json.loads(self.execute(PROF, *arguments).stdout)
        real = {row["function"] for row in found["functions"] if not row["self"]["noise"]}
        return found["totals"][metric], real

    def test_a_diff_tells_changes_from_the_error_of_sampling(self):
        exact, sampled = self.record(name="exact.prof"), self.sample(1, name="first.prof")
        again = self.sample(2, name="again.prof")
        grown = self.sample(3, name="grown.prof", arguments=["more"])
        for metric in ESTIMATED:
            for old in exact, sampled:
                total, real = self.diff(old, again, metric)
                self.assertEqual((total["estimated"], total["noise"], real), (True, True, set()))
                # One more block is no noise where every block of its size is recorded.
                self.assertEqual(self.diff(old, grown, metric)[1], {"kept", "large"}, metric)
        self.assertFalse(self.diff(sampled, grown, "live-bytes")[0]["noise"])
        self.assertNotIn("estimated", self.diff(exact, exact, "allocs")[0])
        text = self.execute(PROF, "diff", exact.path, again.path).stdout
        self.assertRegex(text, r"(?s)new: .*ESTIMATED heap.*allocs +~.*No function changed")

    def test_a_merge_of_like_samples_is_an_estimate_of_the_sum(self):
        parts = [self.sample(seed, name=f"{seed}.prof") for seed in (1, 2)]
        self.execute(PROF, "merge", "-o", "both.prof", *(part.path for part in parts))
        first, second, both = (each.json() for each in (*parts, Capture(self.folder / "both.prof")))
        allocs = [each["totals"]["allocs"] for each in (first, second, both)]
        errors = [each["estimate"]["errors"]["allocs"] for each in (first, second, both)]
        self.assertEqual(allocs[2], allocs[0] + allocs[1])
        self.assertTrue(max(errors[:2]) < errors[2] < sum(errors[:2]))

    def test_it_is_not_merged_with_an_exact_heap(self):
        paths = self.sample(1, name="sampled.prof").path, self.record().path
        outcome = self.execute(PROF, "merge", "-o", "both.prof", *paths)
        self.assert_refused(outcome, 2, "did not sample the heap alike")

    def test_bad_options_are_refused(self):
        for size in "0", "65M", "12Q", "-4", "99999999999999999999":
            outcome = self.execute(PROF_RUN, "--heap=sampled", f"--sample-bytes={size}", "true")
            self.assert_refused(outcome, 125, "--sample-bytes must be a size")
        outcome = self.execute(PROF_RUN, "--sample-bytes=4K", "true")
        self.assert_refused(outcome, 125, "need --heap=sampled")
