#!/bin/sh
# Runs the rig's own tests, bar the nightly ones. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
scripts/venv.sh
exec .venv/bin/python -m pytest -n auto --maxprocesses 8 --dist worksteal "$@"
