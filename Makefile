PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

# For `make install`. The distribution's Python comes first, because it sees the distribution's PyGObject.
PREFIX ?= /opt/fah-lifecycle
HOST_PYTHON ?= $(shell /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo /usr/bin/python3 || echo $(PYTHON))
PROFILE ?= server
TARIFF ?= pge-ev2-a

.PHONY: help demo test test-slow test-system soak chaos fuzz bench dist lint lock install uninstall

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: $(READY) ## watch a simulated day
	@$(BIN)/fah demo

test: $(READY) ## run the tests that need no root, Docker or GPU
	$(BIN)/pytest -q -n 6 -m "not slow"

test-slow: $(READY) ## run those of them that take long: whole swaps, drains and simulated years
	$(BIN)/pytest -q -n 6 -m slow

test-system: $(READY) ## as root: run the tests on throwaway hosts with real systemd and Docker
	$(BIN)/pytest -q -n 4 --dist worksteal tests/system

soak: $(READY) ## simulate 1,000 host-years of faults, for our design and for fixed timers
	$(BIN)/python -m tests.soak.run

chaos: $(READY) ## as root: 210 rounds of real faults on throwaway hosts
	$(BIN)/python -m tests.system.chaos

fuzz: $(READY) ## feed every parser mangled input
	$(BIN)/python -m tests.fuzz.run

dist: $(READY) ## build the wheel and the .deb, in dist/
	rm -rf dist
	$(BIN)/pip wheel -q --no-deps --no-build-isolation -w dist .
	$(BIN)/python pkg/deb.py dist/*.whl dist

bench: $(READY) ## as root: measure the speed targets on a throwaway host
	$(BIN)/python -m tests.bench.run

lint: $(READY) ## ruff, mypy and the import direction
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: ## update requirements-dev.lock (needs uv)
	uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.lock

install: ## as root: set this host up, or upgrade it (PROFILE=desktop, TARIFF=...)
	umask 022 && $(HOST_PYTHON) -m venv $(PREFIX)
	umask 022 && $(PREFIX)/bin/pip install -q -c requirements-dev.lock ".[alerts]"
	@# Only now, so that PyGObject is all that we take from the distribution.
	umask 022 && $(HOST_PYTHON) -m venv --without-pip --system-site-packages $(PREFIX)
	umask 022 && $(PREFIX)/bin/python pkg/manual.py $(PREFIX)/share && cp -rsf $(PREFIX)/share/. /usr/local/share/
	@if test -e /etc/fah-lifecycle/config.yaml; then echo "Keeping your config; PROFILE and TARIFF are for a new one."; \
		else $(PREFIX)/bin/fah init --profile $(PROFILE) --tariff $(TARIFF); fi
	$(PREFIX)/bin/fah install

uninstall: ## as root: undo `make install`, keeping the config and the state
	@# Not if the units run another installation, such as the .deb.
	case "$$(readlink -e /usr/local/bin/fah)" in "" | "$$(readlink -e $(PREFIX))"/*) $(PREFIX)/bin/fah uninstall --again;; esac
	find /usr/local/share -lname '$(PREFIX)/share/*' -delete
	test -e $(PREFIX)/pyvenv.cfg && rm -r $(PREFIX)

$(READY): pyproject.toml requirements-dev.lock
	@echo "Setting up $(VENV), once."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install -q -r requirements-dev.lock
	@$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	@touch $@
