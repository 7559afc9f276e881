# FILES limits `lint` and `format` to some files or folders. The structure is only checked whole.
.PHONY: lint lint-structure format

lint: $(if $(FILES),,lint-structure)
	@JOBS=$(JOBS) PYTHON=$(PYTHON) scripts/lint $(FILES) -- \
		$(language) $(version_flag) -iquote . $(system_includes)

lint-structure: $(sources:%.c=build/unit/obj/%.o)
	@$(PYTHON) scripts/check_structure.py build/unit/obj $(sources)

format:
	@scripts/lint --format $(FILES)
