CONFIG ?= configs/two_normals.yaml
RESULTS ?= results/$(basename $(notdir $(CONFIG)))

NEW_ENOUGH := import sys; assert sys.version_info >= (3, 12); print(sys.executable)
PYENV_PYTHONS := $${PYENV_ROOT:-$$HOME/.pyenv}/versions/3.1[2-9]*/bin/python3
# With no Python 3.12 or later at hand, uv fetches one.
PYTHON ?= $(shell for p in python3 python3.12 python3.13 python3.14 $(PYENV_PYTHONS); \
	do "$$p" -c '$(NEW_ENOUGH)' 2>/dev/null && exit; done; echo 3.12)
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: help setup run summary report experiments test test-lowest lint docs bench lock

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Install everything into .venv

run: $(READY) ## Run one config: make run CONFIG=configs/twonorm.yaml
	@$(BIN)/bayessim run "$(CONFIG)" --out "$(RESULTS)"

summary: $(READY) ## Print the saved results of CONFIG
	@$(BIN)/bayessim summary "$(RESULTS)"

report: $(READY) ## Rebuild the HTML report of CONFIG
	@$(BIN)/bayessim report "$(RESULTS)"

experiments: $(READY) ## Run every config and compare analytic with simulated values
	@$(BIN)/bayessim experiments configs --out results

test: $(READY) ## Run the tests
	$(BIN)/pytest -q -n auto --dist loadfile

test-lowest: $(READY) ## Run the tests on the lowest versions that pyproject.toml allows
	$(UV) venv -q --clear --python "$(PYTHON)" .venv-lowest
	$(UV) pip install -q --compile-bytecode --python .venv-lowest --resolution lowest-direct \
		--all-extras -r pyproject.toml --group dev -e .
	.venv-lowest/bin/pytest -q -n auto --dist loadfile

lint: $(READY) ## Check style, types and layering
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY) ## Build the manual and the API reference as a site, in site/
	$(BIN)/mkdocs build --quiet --strict

# A pinned OpenBLAS kernel would slow the peers and flatter the ratios.
bench: $(READY) ## Time bayessim beside its peers: make bench ONLY=analytic
	@env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

lock: $(READY) ## Pin the dependencies of pyproject.toml
	$(UV) pip compile -q --universal --all-extras --group dev --no-header pyproject.toml -o requirements.lock

$(READY): pyproject.toml requirements.lock
	@echo "Installing into .venv" >&2
	@$(UV) --version >/dev/null 2>&1 || { python3 -m venv .tools && .tools/bin/python -m pip install -q uv; }
	@$(UV) venv -q --allow-existing --python "$(PYTHON)" .venv
	@$(UV) pip install -q --compile-bytecode --python .venv -r requirements.lock -e .
	@touch $@
