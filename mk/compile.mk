# Compiles the sources. Code that needs no server goes to build/common, the rest to build/pg<major>.

# Empty on a machine without PostgreSQL, where the targets that install it must still work.
pg_config = $(shell $(PG_CONFIG) --$(1) 2>/dev/null)
PG_VERSION := $(call pg_config,version)
PG_MAJOR := $(shell echo '$(word 2,$(PG_VERSION))' | sed 's/[^0-9].*//')
PG_SERVER_INCLUDE := $(call pg_config,includedir-server)

COMMON_BUILD := build/common
SERVER_BUILD := build/pg$(PG_MAJOR)

SHIM_SOURCES := src/client/shim.cpp src/client/libpq.cpp
REWRITER_SOURCES := $(filter-out $(SHIM_SOURCES),$(wildcard src/client/*.cpp))
# Files of server-side folders that need no server, so that the unit tests can link them. A header needs no entry.
PURE_FILES := src/log/cursor.cpp
PURE_DIRECTORIES := src/algebra src/optimize src/plan src/render src/explain
PURE_SOURCES := $(wildcard $(PURE_DIRECTORIES:%=%/*.cpp)) $(REWRITER_SOURCES) $(PURE_FILES)
SERVER_SOURCES := $(filter-out $(PURE_SOURCES) $(SHIM_SOURCES),$(wildcard src/*/*.cpp))
UNIT_SOURCES := $(wildcard test/unit/*.cpp)

PURE_OBJECTS := $(PURE_SOURCES:%.cpp=$(COMMON_BUILD)/%.o)
UNIT_OBJECTS := $(UNIT_SOURCES:%.cpp=$(COMMON_BUILD)/%.o)
SERVER_OBJECTS := $(SERVER_SOURCES:%.cpp=$(SERVER_BUILD)/%.o)
SHIM_OBJECTS := $(SHIM_SOURCES:%.cpp=$(SERVER_BUILD)/%.o)

# Flags for reading the code, which clang-tidy needs too. The pure layers get no server include path, so the compiler
# keeps them free of the server. Of the server's own flags only the include paths apply: the rest may be for another
# compiler.
PURE_FLAGS := -std=gnu++20 -Isrc -Wall -Wextra
SHIM_FLAGS := $(PURE_FLAGS) -isystem $(call pg_config,includedir)
SERVER_FLAGS := $(PURE_FLAGS) -Wno-register -isystem $(PG_SERVER_INCLUDE) \
	$(patsubst -I%,-isystem %,$(sort $(filter -I%,$(call pg_config,cppflags)))) -idirafter mk/compat

CODE_FLAGS := -fPIC -fno-strict-aliasing -fwrapv -fvisibility-inlines-hidden -fno-semantic-interposition -fno-plt \
	-ffunction-sections
SOURCE_FLAGS := $(CODE_FLAGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CXXFLAGS)

# `make V=1` shows whole commands.
announce = $(if $(V),,@echo '$(1)';)
compile = $(call announce,CXX $<) mkdir -p $(@D) && $(CXX) $(1) -MMD -MP -MF $@.d -c $< -o $@

# Writes a text to the target only if it differs, so that dependants are rebuilt exactly when it changes.
record = @mkdir -p $(@D); text='$(subst ','\'',$(1))'; [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || echo "$$text" >$@

.PHONY: FORCE server-headers
server-headers:
	@[ -f '$(PG_SERVER_INCLUDE)/postgres.h' ] || { \
		echo 'No PostgreSQL server headers found through "$(PG_CONFIG)".'; \
		echo 'Install them (on Debian, postgresql-server-dev-<major>) or set PG_CONFIG.'; exit 1; } >&2

$(COMMON_BUILD)/flags: FORCE
	$(call record,$(CXX) $(PURE_FLAGS) $(SOURCE_FLAGS))

$(SERVER_BUILD)/flags: FORCE | server-headers
	$(call record,$(PG_VERSION) $(CXX) $(SERVER_FLAGS) $(SOURCE_FLAGS))

$(PURE_OBJECTS): $(COMMON_BUILD)/%.o: %.cpp $(COMMON_BUILD)/flags
	$(call compile,$(PURE_FLAGS) $(SOURCE_FLAGS))

$(UNIT_OBJECTS): $(COMMON_BUILD)/%.o: %.cpp $(COMMON_BUILD)/flags
	$(call compile,$(PURE_FLAGS) $(CPPFLAGS) $(CXXFLAGS) -O0)

$(SHIM_OBJECTS): $(SERVER_BUILD)/%.o: %.cpp $(SERVER_BUILD)/flags
	$(call compile,$(SHIM_FLAGS) $(SOURCE_FLAGS))

# Every server-side file includes pg/server.hpp, so it is compiled once and loaded ahead of each.
PRECOMPILED := $(SERVER_BUILD)/precompiled.hpp

$(PRECOMPILED): FORCE | server-headers
	$(call record,#include "pg/server.hpp")

$(PRECOMPILED).gch: $(PRECOMPILED) $(SERVER_BUILD)/flags
	$(call compile,$(SERVER_FLAGS) $(SOURCE_FLAGS) -x c++-header)

$(SERVER_OBJECTS): $(SERVER_BUILD)/%.o: %.cpp $(PRECOMPILED).gch
	$(call compile,$(SERVER_FLAGS) $(SOURCE_FLAGS) -Winvalid-pch -include $(PRECOMPILED))

# With UNIFIED=1 each directory is one translation unit, which makes a full build several times quicker. If the private
# names of its files clash, they are compiled apart.
SERVER_DIRECTORIES := $(patsubst %/,%,$(sort $(dir $(SERVER_SOURCES))))
UNIFIED_OBJECTS := $(SERVER_DIRECTORIES:%=$(SERVER_BUILD)/%.o)
UNIFIED_PURE_OBJECTS := $(PURE_DIRECTORIES:%=$(COMMON_BUILD)/%.o)
hash := \#
unify = printf '$(hash)include "%s"\n' $(1)

# The arguments are the sources, the flags for reading them, and further flags for compiling them.
compile_together = $(call announce,CXX $*) mkdir -p $(@D) && \
	$(call unify,$(1)) | $(CXX) $(2) -x c++ -MM -MP -MT $@ -MF $@.d - && \
	{ $(call unify,$(1)) | $(CXX) $(2) $(SOURCE_FLAGS) $(3) -o $@ -x c++ -c - 2>/dev/null || \
	$(CXX) $(2) $(SOURCE_FLAGS) $(3) -o $@ -r -nostdlib $(filter %.cpp,$(1)); }

# A directory changes when a file is added to it or removed.
$(UNIFIED_OBJECTS): $(SERVER_BUILD)/%.o: % $(PRECOMPILED).gch
	$(call compile_together,src/pg/server.hpp $(filter $*/%,$(SERVER_SOURCES)),$(SERVER_FLAGS),-Winvalid-pch -include $(PRECOMPILED))

$(UNIFIED_PURE_OBJECTS): $(COMMON_BUILD)/%.o: % $(COMMON_BUILD)/flags
	$(call compile_together,$(filter $*/%,$(PURE_SOURCES)),$(PURE_FLAGS))

LINKED_PURE_OBJECTS := $(if $(UNIFIED),$(UNIFIED_PURE_OBJECTS) \
	$(filter-out $(UNIFIED_PURE_OBJECTS:.o=/%),$(PURE_OBJECTS)),$(PURE_OBJECTS))

$(COMMON_BUILD)/unit_tests: $(UNIT_OBJECTS) $(LINKED_PURE_OBJECTS)
	$(call announce,LINK $@) $(CXX) $(CXXFLAGS) $(LDFLAGS) $^ -lgmock -lgtest_main -lgtest -pthread -o $@

-include $(addsuffix .d,$(PURE_OBJECTS) $(UNIT_OBJECTS) $(SERVER_OBJECTS) $(UNIFIED_OBJECTS) \
	$(UNIFIED_PURE_OBJECTS) $(SHIM_OBJECTS) $(PRECOMPILED).gch)
