# FILES limits both targets to some files or folders.
.PHONY: lint format

lint:
	@JOBS=$(JOBS) PYTHON=$(PYTHON) scripts/lint $(FILES) -- \
		$(language) $(version_flag) -iquote . $(system_includes)

format:
	@scripts/lint --format $(FILES)
