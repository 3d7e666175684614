SHELL := bash
.SHELLFLAGS := -euo pipefail -c

# Every command runs in the environment that make_env.sh finds or creates.
IN_ENV := python_bin=$$(utils/make_env.sh --extras "test train encoder quality") || exit; . utils/path.sh;
PYTEST := OMP_NUM_THREADS=1 python3 -m pytest
SCRIPTS := .ci/run $(wildcard utils/*.sh steps/*.sh local/*.sh egs/*/*.sh)

.PHONY: test lint docs bench test-install test-slurm test-kills

test: lint
	@$(IN_ENV) $(PYTEST) -n 2 --dist loadfile

# The make of macOS ignores .SHELLFLAGS, hence the -e.
lint:
	@$(IN_ENV) set -ex; \
	ruff check; \
	ruff format --check; \
	mypy pyaai bin/* benchmarks docs/generate.py; \
	shellcheck $(SCRIPTS); \
	lint-imports

# Write docs/tools.md, docs/api.md and the list of tools in setup.cfg.
docs:
	@$(IN_ENV) python3 docs/generate.py

# Time the tools beside their peers. BENCH takes the options of `python3 -m benchmarks`.
bench:
	@$(IN_ENV) python3 -m benchmarks $(BENCH)

# Install from a wheel and from git into new environments, and run a copied recipe.
test-install:
	@$(IN_ENV) $(PYTEST) tests/install/check_install.py

# Run the job runner and a recipe on a private, one-node Slurm, which apt installs if it is missing.
test-slurm:
	@$(IN_ENV) utils/private_slurm.sh --install true python3 -m pytest tests/slurm

# Kill a recipe at many random moments, and check that it resumes to the same results.
test-kills:
	@$(IN_ENV) PYAAI_KILLS=30 python3 -m pytest -s tests/recipes/test_kills.py
