# One set of sources, compiled in several ways, each into a folder of its own under build/.
source_dirs := cli init agent controller webhook minio lib/* lib/checks/*
sources := $(sort $(wildcard $(source_dirs:%=%/*.c) $(source_dirs:%=%/*/*.c)))
modules := $(filter-out cli/main.c,$(sources))

CFLAGS ?= -O1 -g
WERROR ?= -Werror
CLANG ?= clang

language := -std=gnu17 -D_GNU_SOURCE -DOPENSSL_NO_DEPRECATED= -Iinclude
warnings := -Wall -Wextra -Wconversion -Wshadow -Wformat-security -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wundef $(WERROR)
version_flag := -DTENANTGUARD_VERSION='"$(VERSION)"'
sanitizers := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

packages := libcurl libcjson libevent_openssl libevent_extra libevent_core openssl yaml-0.1 libpq libmariadb
system_includes = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(packages)))
system_libs = $(shell pkg-config --silence-errors --libs $(packages)) -lm
static_libs := -lpq -lmariadb -lcurl -levent_openssl -levent_extra -levent_core -lssl -lcrypto -lcjson -lyaml
static_link := -static-pie -s -Wl,--gc-sections,--build-id=none,-z,relro,-z,now,-z,noexecstack

# Objects hold no absolute path, so checkouts share ccache's results.
CCACHE ?= $(shell command -v ccache)
CCACHE := $(CCACHE)
export CCACHE_NOHASHDIR := 1

quiet = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo "  $1 $@";))

# $(call variant,NAME,COMPILER AND FLAGS,PREREQUISITE)
define variant
build/$1/obj/%.o: %.c mk/compile.mk $3
	@mkdir -p $$(@D)
	$$(call quiet,CC)$$(CCACHE) $2 $$(language) $$(warnings) $$(extra_flags) \
		"-fdebug-prefix-map=$$(CURDIR)=." -MMD -MP -c $$< -o $$@
$(patsubst %.c,build/$1/obj/%.o,$(filter cli/%,$(sources))): Makefile
build/$1/obj/cli/%.o: extra_flags = $$(version_flag)
build/$1/obj/tests/%.o: extra_flags = -iquote . -Wno-missing-prototypes

build/$1/modules.a: $(modules:%.c=build/$1/obj/%.o) build/sources
	@rm -f $$@
	$$(call quiet,AR)$$(AR) qcsT $$@ $$(filter %.o,$$^)
endef

# $(call static_variant,NAME,ARCHITECTURE)
define static_variant
$(call variant,$1,$$(file <build/$1/toolchain)/bin/musl-gcc,build/$1/toolchain)

build/$1/toolchain: FORCE
	@root=$$$$(images/toolchain/build $2) && $$(call write_if_changed,$$$$root)

# The arm64 linker of older binutils only warns about packed relocations.
build/$1/tenantguard: $(sources:%.c=build/$1/obj/%.o) build/sources
	$$(call quiet,LD)$$(file <build/$1/toolchain)/bin/musl-gcc $$(static_link) \
		$(if $(filter amd64,$2),-z pack-relative-relocs) $$(filter %.o,$$^) $$(static_libs) -o $$@
endef

write_if_changed = mkdir -p $(@D) && { echo "$1" | cmp -s - $@ || echo "$1" >$@; }

# Relinks when a source file is removed.
build/sources: FORCE
	@$(call write_if_changed,$(sources))

build/system/flags: FORCE
	@pkg-config --exists --print-errors $(packages) || \
		{ echo "Run scripts/install-packages system to install the libraries." >&2; exit 1; }
	@$(call write_if_changed,$(subst ",,$(CC) $(CLANG) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)))

$(eval $(call variant,system,$$(CC) $$(CPPFLAGS) $$(CFLAGS) $$(system_includes),build/system/flags))
# The fuzzers can follow the edges that `unit` counts, so that `make test` needs no second sanitized build.
edges := -fsanitize-coverage=inline-8bit-counters -fsanitize-coverage=pc-table
sanitized = $(CLANG) $(sanitizers) -fno-pie $(system_includes)
$(eval $(call variant,unit,$$(sanitized) -g $$(edges),build/system/flags))
$(eval $(call variant,fuzz,$$(sanitized) -g -O1 -fsanitize=fuzzer-no-link,build/system/flags))
# The property tests spend much of their time here.
build/unit/obj/lib/base/%.o: extra_flags = -O1
# Unlike gcc, clang objects to a partial nested initializer, and to a variable that only its cleanup uses.
build/unit/obj/%.o build/fuzz/obj/%.o: warnings += -Wno-missing-field-initializers
build/unit/obj/tests/%.o build/fuzz/obj/tests/%.o: warnings += -Wno-unused-variable
$(eval $(call static_variant,static,$(ARCH)))
$(eval $(call static_variant,$(OTHER_ARCH),$(OTHER_ARCH)))

static_folder = build/$(if $(filter $(ARCH),$1),static,$1)

build/tenantguard: $(sources:%.c=build/system/obj/%.o) build/sources
	$(call quiet,LD)$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(system_libs) -o $@

-include $(wildcard $(foreach depth,* */* */*/* */*/*/* */*/*/*/*,build/*/obj/$(depth).d))
