# The PGXS makefile. mk/extension.mk runs it in the build directory, with OBJS already compiled.

MODULE_big = ivm
EXTENSION = ivm
DATA = $(patsubst $(VPATH)/%,%,$(wildcard $(VPATH)/sql/ivm--*.sql))
SHLIB_LINK = -Wl,--version-script=$(VPATH)/mk/extension.map -Wl,--script=$(VPATH)/mk/hot_code.ld

override with_llvm = no
override COMPILER = $(CXX)

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(shlib): objects $(VPATH)/mk/extension.map $(VPATH)/mk/hot_code.ld
