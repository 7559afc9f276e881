# T names the files to run: `make unit T=pem`, `make test-cli T="check agent"`. ARGS goes to the runner.
# Unit tests link every source but cli/main.c, and may include a private header by its path from the top.
# TENANTGUARD_BINARY names another binary for test-cli, and CLUSTER_DIR another folder for the cluster.
.PHONY: test unit-programs unit fuzz test-cli test-static test-sanitized test-cluster test-package test-dist \
	test-bytecode

FUZZ_SECONDS ?= 60
FUZZ_BUILD ?= fuzz

# $(call selected,FOLDER/PREFIX,SUFFIX)
selected = $(if $(T),$(T:%=$1%$2),$(sort $(wildcard $1*$2)))

unit_programs := $(patsubst tests/unit/%.c,build/unit/%,$(call selected,tests/unit/,_test.c))
unit_support := $(patsubst %.c,build/unit/obj/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
fuzzers := $(patsubst tests/fuzz/%.c,build/$(FUZZ_BUILD)/%,$(call selected,tests/fuzz/,_fuzz.c))

# Relocating the sanitizers' tables would take a quarter of a short run. GNU ld takes three times as long.
link_sanitized = $(call quiet,LD)$(CLANG) $(sanitizers) -no-pie -fuse-ld=lld $(filter %.o %.a,$^) $(system_libs) -o $@

build/unit/%_test: build/unit/obj/tests/unit/%_test.o $(unit_support) build/unit/modules.a
	$(link_sanitized) -lcriterion

build/$(FUZZ_BUILD)/%_fuzz: build/$(FUZZ_BUILD)/obj/tests/fuzz/%_fuzz.o build/$(FUZZ_BUILD)/modules.a
	$(link_sanitized) -fsanitize=fuzzer

unit-programs: $(unit_programs)

# Criterion prints a leak and still exits 0, unless the sanitizer aborts.
unit: $(unit_programs)
	@export ASAN_OPTIONS=abort_on_error=1:detect_leaks=1 UBSAN_OPTIONS=print_stacktrace=1; failed=; \
	for program in $^; do \
		printf '%s: ' $$program; $$program --timeout 120 $(ARGS) 2>&1 || failed="$$failed $$program"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed (a leak fails a program whose tests pass):$$failed"; exit 1; }

fuzz: $(fuzzers)
	@scripts/fuzz $(FUZZ_SECONDS) "$(ARGS)" $^

# kubectl, helm and the cluster otherwise spend much of a full machine on collecting garbage and on idle threads.
go_settings = GOGC=600 GOMAXPROCS=$$((($(JOBS) + 1) / 2))
# One worker for a single file, so that output is live and a debugger works.
pytest = $(go_settings) $(PYTHON) -m pytest $(if $(word 2,$1),--numprocesses $2 --dist loadfile) $1 $(ARGS)

# These tests wait more than they work.
CLUSTER_JOBS ?= 10
CLI_JOBS ?= $(shell expr $(JOBS) + 4)

# Here T also takes the folder of a role.
cli_files := $(sort $(wildcard $(foreach name,$(or $(T),*),tests/cli/*/test_$(name).py tests/cli/$(name)/test_*.py)))

test-cli: $(if $(TENANTGUARD_BINARY),,static build/unit/tenantguard)
	$(if $(cli_files),,$(error No test file or folder in tests/cli is called $(T)))
	$(call pytest,$(cli_files),$(CLI_JOBS))

# What the sanitized run cannot show: process limits, and the libraries that are shipped.
test-static: static build/unit/tenantguard
	$(call pytest,$(cli_files),$(JOBS)) -m "native or shipped"

build/unit/tenantguard: $(sources:%.c=build/unit/obj/%.o) build/sources
	$(link_sanitized)

# The same tests under ASan and UBSan, so that the controller, its watches and its heals meet them too.
# ASan holds back 256 MiB of freed memory by default, and a checking process may take 32 or 64 in all.
test-sanitized: build/unit/tenantguard
	TENANTGUARD_BINARY=$< TENANTGUARD_SANITIZED=1 ASAN_OPTIONS=quarantine_size_mb=4 \
		$(call pytest,$(cli_files),$(CLI_JOBS))

cluster_files := $(call selected,tests/cluster/test_,.py)
slowest := self_healing heal_restart install guarded_pods heal_data logins status any_program minio_duties minio \
	rotate_page air_gap heal_surge heal_limits heal_incidents heal_quiet cannot_start injection heal_harm \
	heal_command rotation dashboard guard_costs controller
slowest := $(foreach name,$(slowest),$(filter %/test_$(name).py,$(cluster_files)))

test-cluster: test-image
	$(call pytest,$(slowest) $(filter-out $(slowest),$(cluster_files)),$(CLUSTER_JOBS))

# Workers that start together would all compile them.
test-bytecode:
	@$(PYTHON) -m pytest --collect-only -qq >/dev/null || true # a broken test then fails its own suite

test-package: test-image
	$(call pytest,$(call selected,tests/package/test_,.py),0)

test:
	@scripts/install-packages system static python test
	@tests/cluster/install-tools helm kubectl crane syft trivy
	@tests/cluster/cluster install || true # the cluster suite then names what it lacks
	@JOBS=$(JOBS) scripts/run-suites $(ALSO)

# What a release needs beyond `make test`: both architectures, the sanitizers on the tests that it ran without
# them, toolchains rebuilt from nothing, and the demo.
test-dist:
	@scripts/install-packages system static cross python test
	@tests/cluster/cluster install
	@$(MAKE) -j$(JOBS) test-image dist
	TENANTGUARD_BINARY=build/$(OTHER_ARCH)/tenantguard \
		TENANTGUARD_EMULATOR=$$(command -v qemu-$(if $(filter arm64,$(ARCH)),x86_64,aarch64)) $(MAKE) test-cli
	$(MAKE) -j$(JOBS) test-sanitized ARGS="-m shipped"
	TEST_ARCHES="$(ARCHES)" $(MAKE) test-cluster T=air_gap
	TEST_ARCHES="$(ARCHES)" TEST_FRESH_TOOLCHAIN=1 $(MAKE) test-package
	$(MAKE) demo
