# The tests, the benchmarks and the linters. Included by the Makefile.

PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS ?= $(shell nproc)
# Few, since all runs of one user share the locked memory that perf needs.
TEST_JOBS ?= 2
# Uses every core, unless the caller chose a number of jobs.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: bench deps test test-programs unit-programs lint lint-checks lint-format lint-scripts \
	lint-page lint-warnings format

deps: ## install the Debian packages that the build needs
	@scripts/install-packages build

# A prerequisite of whatever runs a package from package.json.
NPM_PACKAGES := node_modules/.package-lock.json
$(NPM_PACKAGES): package-lock.json
	npm ci --silent

# Each tests/unit/NAME_test.c is one cmocka program.
UNIT_OBJS := $(call objects,tests/unit/*_test.c)
UNIT_TESTS := $(patsubst $(BUILD)/obj/%.o,$(BUILD)/%,$(UNIT_OBJS))
$(UNIT_OBJS): override CPPFLAGS += $(HOST_CPPFLAGS)
# Tests give only the fields that matter to them, to which clang objects.
$(BUILD)/obj/tests/%.o: override CFLAGS += -Wno-missing-field-initializers
$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(COLLECTOR)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o,$^) $(COLLECTOR) $(HOST_LIBS) -lcmocka
-include $(UNIT_OBJS:.o=.d)

unit-programs: $(UNIT_TESTS)

ORACLE := $(addprefix $(BUILD)/tests/oracle/,oracle.so dump_leaves dump_stacks step_unwinder)
$(BUILD)/tests/oracle/oracle.so: tests/oracle/oracle.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fPIC -fno-builtin $(LDFLAGS) -shared -Wl,-z,now -o $@ $< -lunwind
$(BUILD)/tests/oracle/%: tests/oracle/%.c $(COLLECTOR)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(HOST_CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,-z,lazy -o $@ $^ $(HOST_LIBS) -lunwind

# Not position-independent: with wide address randomisation, gcc 12's runtime may collide with a PIE.
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
SANITIZED := BUILD=$(BUILD)/sanitized CFLAGS="-O1 -g $(SANITIZERS)" LDFLAGS="-no-pie $(SANITIZERS)"

include tests/fuzz/fuzz.mk

test-programs: all $(ORACLE) $(SHAPES)
	@$(MAKE) --no-print-directory $(SANITIZED) unit-programs

test: ## install what the tests need, and run them; ONLY=WORD picks some by name
	@scripts/install-packages build test
	@$(MAKE) $(PARALLEL) --silent test-programs $(NPM_PACKAGES)
	@PROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/run.py --only='$(ONLY)' --jobs=$(TEST_JOBS) \
		$(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%)

.PHONY: test-clang
test-clang: ## build with clang, with no warning allowed, and test stacks; ONLY=WORD picks others
	@scripts/install-packages build test
	@$(MAKE) $(PARALLEL) --silent BUILD=$(BUILD)/clang CC=clang CFLAGS="-O2 -g -Werror" all \
		$(ORACLE:$(BUILD)/%=$(BUILD)/clang/%)
	@PROF_BUILD=$(abspath $(BUILD))/clang $(PYTHON) -B tests/run.py --jobs=$(TEST_JOBS) \
		--only='$(or $(ONLY),Hosts.test_stack_)'

AARCH64 := $(abspath $(BUILD))/aarch64
.PHONY: test-aarch64 cross-library

$(AARCH64)/bin/cc: tests/aarch64/unpack.sh
	tests/aarch64/unpack.sh $(AARCH64)

test-aarch64: ## cross-build, and run tests on an emulated machine; ONLY=WORDS picks some
	@scripts/install-packages build test emulator
	@$(MAKE) --no-print-directory --silent $(AARCH64)/bin/cc
	@PKG_CONFIG_SYSROOT_DIR=$(AARCH64)/root \
		PKG_CONFIG_LIBDIR=$(AARCH64)/root/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) $(PARALLEL) --silent BUILD=$(AARCH64)/build CC=$(AARCH64)/bin/cc \
		AR=$(AARCH64)/bin/ar CFLAGS="-O2 -g -Werror" all \
		$(addprefix $(AARCH64)/build/tests/oracle/,oracle.so dump_stacks)
	@$(PYTHON) -B tests/aarch64/emulate.py $(AARCH64) $(ONLY)

# With clang, since Debian's cross gcc cannot be installed beside gcc-multilib.
cross-library: ## build libprof.so for aarch64, with no warning allowed
	@scripts/install-packages build cross
	@$(MAKE) $(PARALLEL) --silent BUILD=$(BUILD)/cross CC="clang --target=aarch64-linux-gnu" \
		CFLAGS="-O1 -Werror" LDFLAGS=-fuse-ld=lld $(BUILD)/cross/lib/libprof.so

bench: ## measure prof beside its peers; ONLY=WORD picks some sections
	@scripts/install-packages build bench $(findstring suites,$(ONLY))
	@$(MAKE) $(PARALLEL) --silent all $(ORACLE) $(SHAPES)
	@$(PYTHON) -Bu bench/run.py --build $(BUILD) --only='$(ONLY)'

GATE := $(BUILD)/gate
BASELINE := tests/gate/prof.baseline
.PHONY: gate baseline gate-capture

gate-capture:
	@$(MAKE) $(PARALLEL) --silent all
	@mkdir -p $(GATE)
	@$(CC) -O2 -g bench/workloads/branches.c -o $(GATE)/branches
	@$(BUILD)/bin/prof-run -q --cpu=off --waits=off -o $(GATE)/tree.prof $(GATE)/branches 13
	@$(BUILD)/bin/prof-run -q --cpu=off --waits=off --leaks=on -o $(GATE)/run.prof \
		tests/gate/reports.sh $(BUILD)/bin/prof $(GATE)/tree.prof

gate: gate-capture ## fail if prof report leaks, or allocates more than its baseline allows
	@$(BUILD)/bin/prof check --require-all --baseline $(BASELINE) $(GATE)/run.prof

# A new line in a report may cost a little. Work for each stack or node costs more than this.
baseline: gate-capture ## write that baseline anew
	@$(BUILD)/bin/prof baseline -o $(BASELINE) --sites 30 \
		$(foreach metric,allocs alloc-bytes peak-bytes,--allow $(metric)=50%) $(GATE)/run.prof

SOURCE_FOLDERS := $(wildcard agent bench collector preload protocol tests)
find_sources = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))
FORMATTED_SOURCES = $(call find_sources,*.[ch]) $(call find_sources,*.cpp) $(call find_sources,*.cc)
PYTHON_SOURCES = $(call find_sources,*.py)
SHELL_SOURCES = .ci/run scripts/install-packages $(call find_sources,*.sh) \
	$(addprefix packaging/,completion.bash install-man-pages make-deb)
TIDY_STAMPS := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call find_sources,*.c))

lint: ## install the linters, and run them
	@scripts/install-packages build test lint
	@$(MAKE) $(PARALLEL) --silent --keep-going --output-sync lint-checks
	@echo "lint: clean"

lint-checks: lint-format lint-scripts lint-page lint-warnings $(TIDY_STAMPS)

lint-format:
	clang-format --dry-run --Werror $(FORMATTED_SOURCES)

lint-scripts:
	black --quiet --diff --check --line-length 100 $(PYTHON_SOURCES)
	flake8 --max-line-length 100 --extend-ignore E203 $(PYTHON_SOURCES)
	mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy $(wildcard bench/*.py)
	shellcheck $(SHELL_SOURCES)

SCRIPT_SOURCES = collector/viewer/page collector/export/flame.js $(call find_sources,*.mjs)
lint-page: $(NPM_PACKAGES)
	node_modules/.bin/tsc --project collector/viewer
	node_modules/.bin/tsc --project collector/export
	node_modules/.bin/eslint --max-warnings 0 $(SCRIPT_SOURCES)
	node_modules/.bin/prettier --log-level warn --check $(SCRIPT_SOURCES)

lint-warnings:
	$(MAKE) BUILD=$(BUILD)/strict CFLAGS="-O2 -Werror" all unit-programs

# Guest code makes its own system calls, and the analyser cannot see what those fill in.
$(BUILD)/tidy/agent/% $(BUILD)/tidy/preload/% $(BUILD)/tidy/protocol/%: \
	TIDY_FLAGS := --checks=-clang-analyzer-core.UndefinedBinaryOperatorResult
$(BUILD)/tidy/%.ok: %.c $(call find_sources,.clang-tidy) .clang-tidy
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(HOST_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	clang-tidy --quiet $(TIDY_FLAGS) $< -- -std=gnu11 -fno-caret-diagnostics $(CPPFLAGS) $(HOST_CPPFLAGS)
	@touch $@
-include $(TIDY_STAMPS:.ok=.d)

format: $(NPM_PACKAGES) ## rewrite the sources in the project's layout
	clang-format -i $(FORMATTED_SOURCES)
	black --quiet --line-length 100 $(PYTHON_SOURCES)
	node_modules/.bin/prettier --log-level warn --write $(SCRIPT_SOURCES)
