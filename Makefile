# Builds prof into $(BUILD). `make help` lists the targets.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

CFLAGS ?= -O2 -g
override CPPFLAGS += -I. -Iprotocol/arch/$(ARCH) -Iagent/arch/$(ARCH) -D_GNU_SOURCE -DPROF_VERSION='"$(VERSION)"'
override CFLAGS += -std=gnu11 -Wall -Wextra -Wstrict-prototypes -MMD -MP

# Guest code runs inside the profiled program. The loader binds no symbol for it that some C
# library lacks, and exceptions pass through its frames. Vectorizing would pass a hook's two words
# about its caller through the stack.
GUEST_CFLAGS := -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-stack-protector \
	-U_FORTIFY_SOURCE -fno-builtin -fno-plt -fno-tree-slp-vectorize
PACKAGES := glib-2.0 libdw libelf liblz4 yajl zlib
HOST_CPPFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
HOST_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -liberty -lm -pthread

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))
PROTOCOL_OBJS := $(call objects,protocol/*.c)
GUEST_OBJS := $(call objects,preload/*.c agent/*.c agent/arch/$(ARCH)/*.[cS]) $(PROTOCOL_OBJS)
MAIN_OBJS := $(call objects,collector/cli/*_main.c)
COLLECTOR_OBJS := $(filter-out $(MAIN_OBJS),$(call objects,collector/*/*.[cS] collector/*/*/*.c))
COLLECTOR := $(BUILD)/obj/libcollector.a

PROGRAMS := $(addprefix $(BUILD)/bin/,prof prof-run profd)
LIBRARY := $(BUILD)/lib/libprof.so
HEADER := $(BUILD)/include/prof.h

.PHONY: all clean help
.SECONDARY:
all: $(PROGRAMS) $(LIBRARY) $(HEADER) ## build the programs, the library and its header

$(GUEST_OBJS): override CFLAGS += $(GUEST_CFLAGS)
$(COLLECTOR_OBJS) $(MAIN_OBJS): override CPPFLAGS += $(HOST_CPPFLAGS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.S Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/collector/export/svg.o: collector/export/flame.js

# The viewer's page goes into prof as it is written. Style sheets apply in the order of their names.
PAGE_FILES := $(sort $(wildcard collector/viewer/page/*.js collector/viewer/page/*.css))
$(BUILD)/obj/collector/viewer/assets.o: $(PAGE_FILES) collector/viewer/page
$(BUILD)/obj/collector/viewer/assets.o: override CPPFLAGS += -DPAGE_FILES='$(notdir $(PAGE_FILES))'

SYMBOL_VERSIONS := preload/arch/$(ARCH)/versions.map
$(LIBRARY): $(GUEST_OBJS) $(SYMBOL_VERSIONS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -Wl,-z,now,-z,defs,-z,nodelete,--as-needed,-soname,libprof.so \
		-Wl,--version-script=$(SYMBOL_VERSIONS) -o $@ $(GUEST_OBJS)

$(HEADER): agent/prof.h
	install -D -m 644 $< $@

$(COLLECTOR): $(COLLECTOR_OBJS) $(PROTOCOL_OBJS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/bin/prof: $(BUILD)/obj/collector/cli/prof_main.o
$(BUILD)/bin/prof-run: $(BUILD)/obj/collector/cli/prof_run_main.o
$(BUILD)/bin/profd: $(BUILD)/obj/collector/cli/profd_main.o
$(PROGRAMS): $(COLLECTOR)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o,$^) $(COLLECTOR) $(HOST_LIBS)

clean: ## remove $(BUILD)
	$(RM) -r $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 15

include packaging/packaging.mk
include tests/tests.mk

-include $(patsubst %.o,%.d,$(GUEST_OBJS) $(COLLECTOR_OBJS) $(MAIN_OBJS))
