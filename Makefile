# Each target does its own set-up. It needs Python 3.11 or later: `make PYTHON=python3.13 test` picks one.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo kerberos quick test lint run up down logs test-cluster test-secure test-failover test-docker test-spark bench

demo: $(VENV)/.installed
	@rm -rf build/demo && mkdir -p build
	@examples/interactions/demo.sh build/demo

quick: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -n auto --dist loadgroup -m 'not (cluster or secure or failover or spark or slow)'

test: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -n auto --dist loadgroup --durations=15

lint: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

run: $(VENV)/.installed up
	@examples/cluster/story.sh

# YARN has room for three jobs at once, so more than four workers would only wait.
test-cluster: $(VENV)/.installed-dev up
	.ci/share-classes
	$(VENV)/bin/pytest -n 4 --dist loadgroup -m 'cluster and not alone' --durations=15
	$(VENV)/bin/pytest -m alone

test-secure: kerberos

# Each starts a cluster of its own on the plain one's ports, and stops it. .ci/run leaves them out.
test-secure test-failover: test-%: $(VENV)/.installed-dev
	export FLOODMARK_CLUSTER_SETUP=$*; trap 'docker/cluster down' EXIT; \
	docker/cluster up && $(VENV)/bin/pytest tests/setups -m $* --durations=5

# It needs a Docker engine, so .ci/run leaves it out.
test-docker: $(VENV)/.installed-dev
	$(VENV)/bin/pytest tests/docker/on_an_engine.py --durations=5

# It needs Java 17 and Maven, and installs pyspark, which is large, so .ci/run leaves it out.
test-spark: $(VENV)/.installed-dev
	$(VENV)/bin/pip install --quiet 'pyspark==4.1.*'
	LC_ALL=C $(VENV)/bin/pytest tests/jobs/sql/test_other_readers.py -m spark
	LC_ALL=C $(VENV)/bin/pytest tests/results/export/test_delta_in_spark.py -m spark

# All cases but the huge log, or some: `make bench CASES="few_pairs mrjob"`. Those that need the cluster start it.
bench: $(VENV)/.installed-bench
	$(VENV)/bin/python -m benchmarks.speed $(CASES)

up down logs:
	@docker/cluster $@

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("floodmark needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# This extra is compiled, so `test` does without it and skips what needs it.
kerberos: $(VENV)/.installed-kerberos

$(VENV)/.installed-kerberos: $(VENV)/.installed-dev
	$(VENV)/bin/pip install --quiet --editable '.[kerberos]'
	@touch $@

$(VENV)/.installed-bench: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable '.[bench]'
	@touch $@ $(VENV)/.installed
