PYTHON ?= python3
WORKDIR ?= $(or $(MVRAG_WORKDIR),work)
BIN := .venv/bin
export MVRAG_WORKDIR := $(abspath $(WORKDIR))

.PHONY: setup demo serve test test-long ui pins instance

setup: .venv/installed

# Any Python 3 installs uv, which finds or fetches the one in .python-version.
.venv/python-version: .python-version
	$(PYTHON) -m venv --clear .venv/bootstrap
	.venv/bootstrap/bin/pip install --quiet "$$(grep '^uv==' requirements.txt)"
	rm -rf $(BIN) .venv/lib
	.venv/bootstrap/bin/uv venv --quiet --allow-existing .venv
	cp $< $@

# UV_FIND_LINKS: uv does not read pip's setting for local wheels.
.venv/installed: .venv/python-version requirements.txt pyproject.toml
	$(if $(PIP_FIND_LINKS),UV_FIND_LINKS="$(PIP_FIND_LINKS)") .venv/bootstrap/bin/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	touch $@

instance: setup
	mkdir -p "$(MVRAG_WORKDIR)/dagster"
	cp -n dagster.yaml "$(MVRAG_WORKDIR)/dagster/" || true

demo: instance
	DAGSTER_HOME="$(MVRAG_WORKDIR)/dagster" $(BIN)/dagster job execute -m pipelines.definitions -j full_pipeline
	@echo "Report: $(WORKDIR)/reports/latest/index.html"

# On the demo's model, so the demo runs first if it has not yet.
serve: setup
	test -e "$(MVRAG_WORKDIR)/manifests/promoted_model.jsonl" || $(MAKE) demo
	exec $(BIN)/mvrag serve --workdir "$(MVRAG_WORKDIR)" $(if $(PORT),--port $(PORT))

ui: setup
	$(BIN)/mvrag ui

# One thread each: two tests whose OpenMP threads spin for the same cores take twenty times as long.
test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	env -u MVRAG_WORKDIR OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-long: setup
	env -u MVRAG_WORKDIR $(BIN)/pytest -m long

pins: setup
	$(BIN)/uv pip compile --quiet --universal --python-version "$$(cat .python-version)" --no-header --no-annotate pyproject.toml --extra dense --extra postgres --extra ray --group dev -o requirements.txt
