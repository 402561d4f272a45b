# Tasks that set themselves up: each installs the Debian packages that it lacks, and builds what it needs.
#
#   make demo                         pgbench with and without incremental views, on a private server
#   make psql                         a session on that server
#   make test                         every suite
#   make test-unit [T=Rewriter.*]     GoogleTest, test/unit/
#   make test-regress [T=name]        pg_regress, sql/ and expected/; ACCEPT=1 takes the output as expected
#   make test-isolation [T=name]      test/isolation/; ACCEPT=1 likewise
#   make test-python [T=test/path]    pytest, test/**/test_*.py; ACCEPT=1 rewrites the output that the docs show
#   make bench [B=name] [ARGS=...]    one of the benchmarks in bench/; ARGS=--help lists the options
#   make test-versions                the regression and isolation tests on PostgreSQL 16 to 18, and pg_upgrade
#   make test-neighbours [T=name]     the regression tests with pgaudit and other extensions' hooks loaded
#   make test-sanitize                the regression, isolation, operations and clock tests under AddressSanitizer and UBSan
#   make fuzz [ARGS=--seconds=60]     sqlsmith's queries as view definitions
#   make dist, make deb               a source archive for PGXN, and a Debian package, in build/
#   make stage DIR=directory          a private copy of the server's installation, with ivm in it
#   make lint, make format

export PG_CONFIG

TEST_SUITES := unit regress isolation python

.PHONY: demo psql test $(TEST_SUITES:%=test-%) test-versions test-sanitize fuzz bench dist deb stage lint format
demo psql test-versions dist deb lint format:
	@scripts/$@

test:
	@scripts/test

$(TEST_SUITES:%=test-%): test-%:
	@set -f; scripts/test $(if $(ACCEPT),--accept) $* $(T)

.PHONY: test-neighbours
test-neighbours:
	@set -f; scripts/test-neighbours $(T)

bench:
	@scripts/bench $(B) $(ARGS)

test-sanitize:
	@IVM_SANITIZE=1 scripts/test regress
	@IVM_SANITIZE=1 scripts/test isolation
	@IVM_SANITIZE=1 scripts/test python test/operations test/clock

fuzz:
	@scripts/fuzz $(ARGS)

stage:
	@scripts/stage '$(DIR)'

# For clang-tidy and editors.
compile_entry = {"directory": "$(CURDIR)", "file": "$(1)", "command": "c++ $(2) -c $(1)"}
compile_entries = $(foreach source,$(1),'$(call compile_entry,$(source),$(2))')

compile_commands.json: FORCE | server-headers
	@printf '%s,\n' $(call compile_entries,$(SERVER_SOURCES),$(SERVER_FLAGS)) \
		$(call compile_entries,$(SHIM_SOURCES),$(SHIM_FLAGS)) \
		$(call compile_entries,$(PURE_SOURCES) $(UNIT_SOURCES),$(PURE_FLAGS)) | sed '1s/^/[/; $$s/,$$/]/' >$@
