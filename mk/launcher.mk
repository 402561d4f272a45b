# The launcher, ivm-run, and the shim over libpq that it preloads.

PG_BINDIR := $(call pg_config,bindir)
PG_PKGLIBDIR := $(call pg_config,pkglibdir)

# Debian's and Red Hat's packages keep the server's programs off PATH, so there a link makes ivm-run a command.
# Set LAUNCHER_LINKDIR to another directory, or to nothing for no link.
LAUNCHER_LINKDIR ?= $(if $(filter /usr/lib/postgresql/% /usr/pgsql-%,$(PG_BINDIR)),/usr/local/bin)

SHIM_NAME := ivm_shim.so
SHIM := $(SERVER_BUILD)/$(SHIM_NAME)
LAUNCHER := $(SERVER_BUILD)/ivm-run
LAUNCHER_LINK = $(DESTDIR)$(LAUNCHER_LINKDIR)/ivm-run

# The C++ runtime is linked in: a preloaded libstdc++ would displace a newer one that the program needs.
$(SHIM): $(SHIM_OBJECTS) $(REWRITER_SOURCES:%.cpp=$(COMMON_BUILD)/%.o) mk/shim.map
	$(call announce,LINK $@) $(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -static-libstdc++ -static-libgcc \
		-Wl,--version-script=mk/shim.map,--gc-sections,--no-undefined $(filter %.o,$^) -ldl -o $@

$(LAUNCHER): src/client/ivm-run.sh $(SERVER_BUILD)/flags
	@sed "s|@SHIM_FROM_BINDIR@|$$(realpath -m --relative-to='$(PG_BINDIR)' '$(PG_PKGLIBDIR)')/$(SHIM_NAME)|" $< >$@

.PHONY: launcher install-launcher uninstall-launcher
launcher: $(SHIM) $(LAUNCHER)

install-launcher: launcher
	$(call announce,INSTALL $(DESTDIR)$(PG_BINDIR)/ivm-run) install -D $(LAUNCHER) '$(DESTDIR)$(PG_BINDIR)/ivm-run'
	@install -D $(SHIM) '$(DESTDIR)$(PG_PKGLIBDIR)/$(SHIM_NAME)'
ifneq ($(LAUNCHER_LINKDIR),)
	$(call announce,INSTALL $(LAUNCHER_LINK)) mkdir -p '$(dir $(LAUNCHER_LINK))' && \
		ln -sfrn '$(DESTDIR)$(PG_BINDIR)/ivm-run' '$(LAUNCHER_LINK)'
endif

# The link is left alone if it belongs to another server version's installation.
uninstall-launcher: | server-headers
ifneq ($(LAUNCHER_LINKDIR),)
	@if [ '$(LAUNCHER_LINK)' -ef '$(DESTDIR)$(PG_BINDIR)/ivm-run' ]; then rm -f '$(LAUNCHER_LINK)'; fi
endif
	@rm -f '$(DESTDIR)$(PG_BINDIR)/ivm-run' '$(DESTDIR)$(PG_PKGLIBDIR)/$(SHIM_NAME)'
