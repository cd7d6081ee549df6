#!/bin/sh
# Runs the rig's own tests, bar the nightly ones. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
scripts/venv.sh
# A test spends much of its time waiting for a server or for a driver's timer.
export PYTEST_XDIST_AUTO_NUM_WORKERS="${PYTEST_XDIST_AUTO_NUM_WORKERS:-$((2 * $(getconf _NPROCESSORS_ONLN)))}"
exec .venv/bin/python -m pytest -n auto --maxprocesses 8 --dist worksteal "$@"
