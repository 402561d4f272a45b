# Hands the objects to PGXS, which links and installs them. PGXS runs in build/pg<major>, so that each server version
# has its own ivm.so.

EXTENSION_OBJECTS := $(if $(UNIFIED),$(UNIFIED_OBJECTS),$(SERVER_OBJECTS)) $(LINKED_PURE_OBJECTS)

# PGXS runs in another directory, where a relative path would not hold.
PGXS_ARGUMENTS = --no-print-directory $(if $(V),,--silent) -C $(SERVER_BUILD) -f ../../mk/pgxs.mk VPATH=../.. \
	PG_CONFIG='$(abspath $(shell command -v $(PG_CONFIG)))' DESTDIR='$(abspath $(DESTDIR))' \
	CXX='$(CXX)' OBJS='$(addprefix ../../,$(EXTENSION_OBJECTS))'

# Relinks when a source file is removed.
$(SERVER_BUILD)/objects: FORCE | server-headers
	$(call record,$(EXTENSION_OBJECTS))

.PHONY: extension install-extension uninstall-extension
extension: $(SERVER_BUILD)/objects $(EXTENSION_OBJECTS)
	@$(MAKE) $(PGXS_ARGUMENTS) all

install-extension: extension
	$(call announce,INSTALL extension for PostgreSQL $(PG_MAJOR)) $(MAKE) $(PGXS_ARGUMENTS) install

uninstall-extension: $(SERVER_BUILD)/objects
	@$(MAKE) $(PGXS_ARGUMENTS) uninstall
