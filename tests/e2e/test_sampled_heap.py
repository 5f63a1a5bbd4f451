"""--heap=sampled: estimates hold against the exact figures, and say that they are estimates."""

import statistics

from harness import PROF, PROF_RUN, Capture, EndToEnd
from program import build

ESTIMATED = "allocs", "alloc-bytes", "peak-bytes", "live-allocs", "live-bytes"
SITES = "tiny", "small", "medium", "near_the_mean", "large", "kept", "unmoved"


def by_function(report):
    return {site["function"]: site for site in report["sites"]}


class SampledHeap(EndToEnd):
    def record(self, *options, name="run.prof"):
        command = build("programs/rhythms.c").command
        quiet = "-q", "--cpu=off", "--waits=off"
        self.assert_ended(self.execute(PROF_RUN, *quiet, "-o", name, *options, *command))
        return Capture(self.folder / name)

    def sample(self, seed, size="64K", **name):
        options = "--heap=sampled", f"--sample-bytes={size}", f"--sample-seed={seed}"
        return self.record(*options, **name)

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
