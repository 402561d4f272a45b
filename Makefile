# make && make install    build and install for the server that PG_CONFIG names
# make demo | psql | test use a private server and install nothing of ivm; see mk/tasks.mk
#
# CXX, CXXFLAGS, LDFLAGS and DESTDIR have their usual meanings. WERROR=1 makes warnings in src/ errors.
# UNIFIED=1 makes a full build quicker, and a rebuild after a small change slower.

PG_CONFIG ?= pg_config
CXXFLAGS ?= -O2 -g1

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

include mk/compile.mk
include mk/extension.mk
include mk/launcher.mk
include mk/neighbour.mk
include mk/tasks.mk

.PHONY: all install uninstall clean
all: extension launcher
install: install-extension install-launcher
uninstall: uninstall-extension uninstall-launcher
clean:
	rm -rf build
