# Installing, and the Debian package. Included by the Makefile.

.PHONY: install uninstall deb

# Of the shells, only bash expands the ~ of PREFIX=~/.local. The unit needs an absolute path.
with_home = $(patsubst ~,$(HOME),$(patsubst ~/%,$(HOME)/%,$(1)))
absolute = $(if $(filter-out /%,$(firstword $(1))),$(CURDIR)/)$(1)
override PREFIX := $(call absolute,$(call with_home,$(PREFIX)))

ROOT = $(call with_home,$(DESTDIR))$(PREFIX)
DOCS := README.md $(wildcard CHANGELOG.md docs/*)
UNIT := share/systemd/user/profd.service
PKG_CONFIG_FILE := lib/pkgconfig/prof.pc
BASH_COMPLETIONS := share/bash-completion/completions
# Debian's zsh looks for packages' files in a folder of its own.
ZSH_COMPLETION := share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_prof

install: all ## copy them to $(DESTDIR)$(PREFIX), with manuals and completion
	install -D -m 755 -t "$(ROOT)/bin" $(PROGRAMS)
	install -D -m 644 -t "$(ROOT)/lib" $(LIBRARY)
	install -D -m 644 -t "$(ROOT)/include" $(HEADER)
	sed "s|@PREFIX@|$(subst &,\&,$(subst %,%%,$(PREFIX)))|" packaging/profd.service | \
		install -D -m 644 /dev/stdin "$(ROOT)/$(UNIT)"
	sed "s/@VERSION@/$(VERSION)/" packaging/prof.pc | \
		install -D -m 644 /dev/stdin "$(ROOT)/$(PKG_CONFIG_FILE)"
	for program in $(notdir $(PROGRAMS)); do \
		install -D -m 644 packaging/completion.bash "$(ROOT)/$(BASH_COMPLETIONS)/$$program"; done
	install -D -m 644 packaging/completion.zsh "$(ROOT)/$(ZSH_COMPLETION)"
	for page in $(DOCS); do install -D -m 644 $$page "$(ROOT)/share/doc/prof/$$page"; done
	packaging/install-man-pages $(BUILD)/bin "$(ROOT)/share/man/man1" $(VERSION) \
		"$(PREFIX)/share/doc/prof/docs/guide.md"

uninstall: ## remove what install copied
	$(RM) $(patsubst $(BUILD)/%,"$(ROOT)/%",$(PROGRAMS) $(LIBRARY) $(HEADER))
	$(RM) $(patsubst %,"$(ROOT)/%",$(UNIT) $(PKG_CONFIG_FILE) $(ZSH_COMPLETION))
	$(RM) $(patsubst $(BUILD)/bin/%,"$(ROOT)/$(BASH_COMPLETIONS)/%",$(PROGRAMS))
	$(RM) -r "$(ROOT)/share/doc/prof"
	grep -ls '^\.TH .* "prof [0-9.]*"$$' --null "$(ROOT)"/share/man/man1/prof*.1 | xargs -0 $(RM)

deb: all ## make a Debian package in $(BUILD)
	@scripts/install-packages deb
	$(RM) -r $(BUILD)/deb
	$(MAKE) --no-print-directory --old-file=all install DESTDIR=$(BUILD)/deb PREFIX=/usr
	packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
