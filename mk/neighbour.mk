# The test module that stands in for other extensions. It is never installed: `make neighbour DIR=directory` copies it
# to where a private server can load it.

NEIGHBOUR := $(SERVER_BUILD)/ivm_neighbour.so

$(NEIGHBOUR): test/neighbours/ivm_neighbour.c $(SERVER_BUILD)/flags
	$(call announce,CC $<) $(CC) -Wall $(if $(WERROR),-Werror) -isystem $(PG_SERVER_INCLUDE) \
		$(filter -I% -D_GNU_SOURCE,$(call pg_config,cppflags)) -idirafter mk/compat -fPIC -shared $< -o $@

.PHONY: neighbour
neighbour: $(NEIGHBOUR)
	@install -m 755 $< '$(DIR)'
