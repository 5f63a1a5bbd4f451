"""The parts depend on each other in one direction, and the library brings nothing into a host."""

import re
import unittest

from harness import LIBRARY, ROOT, require, run

# What each folder may include directly. What those may include, it may too.
USES = {
    "protocol": [],
    "agent": ["protocol"],
    "preload": ["agent"],
    "collector/base": [],
    "collector/capture": ["collector/base"],
    "collector/symbols": ["collector/base"],
    "collector/sampling": ["protocol", "collector/symbols"],
    "collector/daemon": ["collector/capture", "collector/sampling"],
    "collector/analysis": ["collector/capture", "collector/symbols"],
    "collector/report": ["collector/analysis"],
    "collector/viewer": ["collector/report"],
    "collector/export": ["collector/viewer"],
    "collector/cli": ["collector/daemon", "collector/export"],
}
HOOKS = """
    malloc calloc realloc reallocarray free free_sized free_aligned_sized strdup strndup
    aligned_alloc memalign posix_memalign valloc pvalloc mallocx rallocx xallocx dallocx sdallocx
    mmap mmap64 mremap munmap brk sbrk mlockall dlmopen wordexp confstr
    execl execle execlp execv execve execveat execvp execvpe fexecve posix_spawn posix_spawnp
    _Fork clone syscall system popen _exit _Exit wait wait3 wait4 waitid waitpid
    pthread_create thrd_create pthread_setname_np prctl dlopen dlclose __asan_default_options
    sigaction __sigaction signal bsd_signal ssignal sysv_signal __sysv_signal sigset sigignore
    sigaltstack sigprocmask pthread_sigmask sigblock sigsetmask sighold sigrelse
    longjmp _longjmp siglongjmp __longjmp_chk setcontext swapcontext
    pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_unlock
    pthread_rwlock_rdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock
    pthread_rwlock_wrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock
    pthread_rwlock_unlock mtx_lock mtx_timedlock mtx_unlock cnd_wait cnd_timedwait
    pthread_cond_clockwait GLIBC_2.2.5 pthread_cond_wait@GLIBC_2.2.5
    pthread_cond_timedwait@GLIBC_2.2.5 GLIBC_2.3.2 pthread_cond_wait@@GLIBC_2.3.2
    pthread_cond_timedwait@@GLIBC_2.3.2
""".split()
API = """
    start stop pause resume pool_alloc pool_free pool_discard
    zone_begin zone_end zone_text zone_value mark markf counter frame flow_begin flow_step flow_end
    span_begin span_end fiber_enter fiber_leave fiber_end track_align track_span is_recording
    answer_
""".split()
ALIGNED, NOTHROW = "St11align_val_t", "RKSt9nothrow_t"
FORMS = "", NOTHROW, ALIGNED, ALIGNED + NOTHROW
OPERATORS = [new + form for new in ("_Znwm", "_Znam") for form in FORMS] + [
    delete + form for delete in ("_ZdlPv", "_ZdaPv") for form in (*FORMS, "m", "m" + ALIGNED)
]


def allowed_for(folder):
    return {folder}.union(*map(allowed_for, USES[folder]))


def folder_of(path):
    return next((folder for folder in USES if str(path).startswith(folder + "/")), None)


def project_includes(source):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), flags=re.M):
        for path in source.parent / name, ROOT / name:
            if path.is_file():
                yield path.resolve().relative_to(ROOT)


def inspect_library(tool, *options):
    require(tool)
    return run([tool, *options, LIBRARY]).stdout


class Structure(unittest.TestCase):
    maxDiff = None

    def test_includes_point_one_way(self):
        tops = {folder.split("/")[0] for folder in USES}
        includes = [
            (source.relative_to(ROOT), header)
            for top in tops
            for source in (ROOT / top).rglob("*.[chS]")
            for header in project_includes(source)
        ]
        self.assertEqual({source.parts[0] for source, _ in includes}, tops)
        wrong = [
            f"{source} includes {header}"
            for source, header in includes
            if not folder_of(source) or folder_of(header) not in allowed_for(folder_of(source))
        ]
        self.assertEqual(wrong, [])

    def test_no_macro_reads_a_changing_value_twice(self):
        # GLib's macros evaluate an argument again for the result, which then escapes the bound.
        macro = r"\b(?:MIN|MAX|CLAMP)\((?:[^();]|\([^();]*\))*?"
        changing = r"atomic_\w+|\w*monotonic\w+|\w*now_ns|thread_cpu_ns|\w+_due_in_us|procfs_\w+"
        found = [
            f"{source.relative_to(ROOT)}: {call}"
            for source in (ROOT / "collector").rglob("*.[ch]")
            for call in re.findall(rf"{macro}\(?\b(?:{changing})\(", source.read_text())
        ]
        self.assertEqual(found, [])

    def test_seccomp_filters_are_asked_about_every_call_of_the_library(self):
        # Only the first process starts a collector and opens a capture; execveat is the host's.
        made = {
            name
            for folder in ("agent", "preload", "protocol")
            for source in (ROOT / folder).glob("*.[ch]")
            if source.stem not in ("launch", "output")
            for name in re.findall(r"\bsys(?:_retry)?\(([a-z]\w+)", source.read_text())
        }
        asked = set(re.findall(r"SYS_(\w+)", (ROOT / "agent/filters.c").read_text()))
        self.assertEqual(made - {"execveat"}, asked)

    def test_the_library_needs_only_libc(self):
        needed = re.findall(r"\(NEEDED\).*\[(.+)\]", inspect_library("readelf", "--dynamic"))
        self.assertEqual(needed, ["libc.so.6"])

    def test_the_library_asks_for_no_version_that_an_old_glibc_lacks(self):
        needs = inspect_library("readelf", "--version-info").partition("Version needs")[2]
        self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), 17)

    def test_the_library_exports_only_its_hooks(self):
        table = inspect_library("readelf", "--dyn-syms", "--wide")
        symbols = re.findall(r" (?:DEFAULT|PROTECTED) +(?:\d+|ABS) (\S+)", table)
        self.assertEqual(set(symbols), {*HOOKS, *OPERATORS, *(f"prof_{name}" for name in API)})
