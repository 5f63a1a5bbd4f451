"""The docs agree with the programs, and with each other."""

import re
import unittest

from harness import OPTION, ROOT, options_by_command

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Docs(unittest.TestCase):
    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    target = page.parent / (path or page.name)
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors_of(target))

    def test_every_source_file_that_is_named_is_there(self):
        folders = "agent", "preload", "protocol", "collector", "tests", "bench"
        paths = [str(path) for folder in folders for path in (ROOT / folder).rglob("*")]
        for page in ROOT / "docs/architecture.md", ROOT / "docs/timer.md":
            for name in re.findall(r"`([\w/]+\.(?:[ch]|js|py))`", page.read_text()):
                self.assertTrue(any(path.endswith(f"/{name}") for path in paths), name)

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertTrue(f"({page.relative_to(ROOT)})" in PAGES[0].read_text(), page.name)

    def test_every_option_is_documented(self):
        documented = set(re.findall(OPTION, "".join(page.read_text() for page in PAGES)))
        for command, options in options_by_command().items():
            with self.subTest(command):
                self.assertEqual(options - documented - {"--help", "--version"}, set())

    def test_every_documented_command_has_its_options(self):
        for command, options in options_by_command().items():
            # Up to the end of the quotation or of the command's own words.
            pattern = rf"(?:^|`|/bin/){command}(?= )((?:(?! -- |[`|#;&]).)*)"
            for page in PAGES:
                for words in re.findall(pattern, page.read_text(), flags=re.M):
                    with self.subTest(page=page.name, command=command + words):
                        self.assertLessEqual(set(re.findall(OPTION, words)), options)
