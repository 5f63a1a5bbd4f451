"""Manuals, completion, the pkg-config file and the Debian package, each with its real consumer."""

import re
import shlex
from pathlib import Path

from harness import BUILD, ROOT, EndToEnd, options_by_command, read_until, require
from program import steps

SHELLS = {
    "bash": ("bash --norc -i", ". {share}/bash-completion/completions/prof"),
    "zsh": ("zsh -f -i", "fpath+=({share}/zsh/site-functions); autoload compinit; compinit -u -D"),
}
COMPLETIONS = {
    "prof anno": "prof annotate",
    "prof report --metr": "prof report --metric",
    "prof report --metric peak-by": "prof report --metric peak-bytes",
    "prof export --format=speeds": "prof export --format=speedscope",
    "prof report only-": "prof report only-one.prof",
    "prof-run --heap=sa": "prof-run --heap=sampled",
    "prof-run -e page-f": "prof-run -e page-faults",
    "prof-run -q -o a.prof -- sha256su": "prof-run -q -o a.prof -- sha256sum",
    "profd --sock": "profd --socket",
}


class Packaging(EndToEnd):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "usr"

    def succeed(self, *argv, **options):
        require(argv[0])
        outcome = self.execute(*argv, **options)
        self.assertEqual(outcome.status, 0, outcome.stdout + outcome.stderr)
        return outcome.stdout

    def install(self, *variables):
        variables = variables or [f"PREFIX={self.prefix}"]
        self.succeed("make", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", "install", *variables)

    def test_each_command_has_a_manual_with_all_its_options(self):
        self.install()
        commands = options_by_command()
        self.assertIn("prof report", commands)
        for command, options in commands.items():
            page = self.prefix / f"share/man/man1/{command.replace(' ', '-')}.1"
            text = re.sub(".\b", "", self.succeed("mandoc", "-Werror", "-Tascii", page))
            for option in options:
                self.assertRegex(text, rf"(?m)^ +(-., )?{option}\b", page.name)
            self.assertTrue(Path(re.search(r"the guide in\s+(\S+)", text)[1]).is_file())

    def test_shells_complete_commands_options_and_values(self):
        self.install()
        (self.folder / "only-one.prof").touch()
        path = f"{self.prefix}/bin:/usr/bin:/bin"
        for shell, (command, set_up) in SHELLS.items():
            require(shell)
            _, terminal = self.start_on_terminal(
                *command.split(), env={"PATH": path, "TERM": "dumb", "PS1": "ready> "}
            )
            for line in [set_up.format(share=shlex.quote(f"{self.prefix}/share")), "bindkey -e"]:
                read_until(terminal, "ready> ")
                terminal.write(f"{line}\n".encode())
            for typed, whole in COMPLETIONS.items():
                with self.subTest(shell=shell, typed=typed):
                    read_until(terminal, "ready> ")
                    # Goes back to the start of the line, to print it instead of running it.
                    terminal.write(f"{typed}\t\x01echo 'is'':' \n".encode())
                    read_until(terminal, "is: ")
                    self.assertEqual(read_until(terminal, "\n").rstrip("= \r\n"), whole)

    def test_pkg_config_finds_the_header_and_the_library(self):
        self.install()
        search = {"PKG_CONFIG_PATH": self.prefix / "lib/pkgconfig"}
        flags = self.succeed("pkg-config", "--cflags", "--libs", "prof", env=search).split()
        library = self.succeed("pkg-config", "--variable=preload", "prof", env=search).strip()
        (self.folder / "a.c").write_text('#include <prof.h>\nint main() { PROF_ZONE("dusk"); }')
        self.succeed("cc", "a.c", *flags)
        self.succeed(*self.preloading(library), "./a.out")
        self.assertIn("dusk", self.capture.ask("report"))

    def test_a_program_links_to_the_library_in_any_prefix(self):
        self.install()
        search = {"PKG_CONFIG_PATH": self.prefix / "lib/pkgconfig"}
        (self.folder / "app.c").write_text("#include <prof.h>\nint main() { return prof_start(); }")
        page = (ROOT / "docs/pausing.md").read_text()
        self.succeed("sh", "-ec", re.search(r"```sh\n(lib=.*?)```", page, re.S)[1], env=search)
        self.succeed(self.folder / "app", env={"PROF_OUTPUT": self.capture.path})
        self.assertTrue(self.capture.json()["complete"])

    def test_the_debian_package_works_and_names_its_libraries(self):
        require("dpkg-shlibdeps")
        self.install(f"DESTDIR={self.folder}/stage", "PREFIX=/usr")
        package = self.execute(ROOT / "packaging/make-deb", "stage", "1.0", ".").stdout.strip()
        self.assertIn("libdw1", self.succeed("dpkg-deb", "--field", package, "Depends"))
        self.succeed("dpkg-deb", "--extract", package, ".")
        self.succeed(*self.preloading(self.prefix / "lib/libprof.so"), *steps("keep=43"))
        self.assertIn("43 allocations", self.execute(self.prefix / "bin/prof", "report").stdout)
