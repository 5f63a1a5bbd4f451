# The fuzzers. Included by tests.mk.

FUZZ_MAIN := $(call objects,tests/fuzz/libfuzzer.c)
FUZZ_OBJS := $(filter-out $(FUZZ_MAIN),$(call objects,tests/fuzz/*.c))
SHAPES_MAIN := $(call objects,tests/shapes/shapes.c)
# Their seeds give only the leading fields of a struct.
$(FUZZ_OBJS) $(FUZZ_MAIN) $(SHAPES_MAIN): override CPPFLAGS += $(HOST_CPPFLAGS) -Wno-missing-field-initializers
-include $(FUZZ_OBJS:.o=.d) $(FUZZ_MAIN:.o=.d) $(SHAPES_MAIN:.o=.d)

$(BUILD)/tests/unit/fuzz_test: $(FUZZ_OBJS)

$(BUILD)/fuzzer: $(FUZZ_MAIN) $(FUZZ_OBJS) $(COLLECTOR)
	$(CC) $(LDFLAGS) -o $@ $^ $(HOST_LIBS)

SHAPES := $(BUILD)/tests/shapes
$(SHAPES): $(SHAPES_MAIN) $(call objects,tests/fuzz/commands.c tests/fuzz/fuzz.c) $(COLLECTOR)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ $(HOST_LIBS)

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60

.PHONY: fuzz fuzzer
# clang counts NULL + 0 as a pointer overflow, which every empty array would be.
fuzzer:
	@$(MAKE) $(PARALLEL) --silent BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' \
		CFLAGS="-O1 -g1 -w $(SANITIZERS) -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow" \
		LDFLAGS="-no-pie $(SANITIZERS) -fsanitize=fuzzer" $(BUILD)/fuzz/fuzzer

fuzz: ## run each fuzzer for FUZZ_SECONDS; ONLY=WORD picks some by name
	@scripts/install-packages build test
	@$(MAKE) $(PARALLEL) --silent all fuzzer
	@PROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) -Bu tests/fuzz/run.py \
		--seconds=$(FUZZ_SECONDS) --only='$(ONLY)'
