#!/bin/sh
# Runs the README's example as a new user would: outside the checkout, in a path with spaces,
# installed from a wheel and then from a git URL. It tries what is committed.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d "${TMPDIR:-/tmp}/new user.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

# shellcheck disable=SC2016
sed -n '/^```python$/,/^```$/{/^```/!p;}' "$checkout/README.md" > test_orders.py
git clone --quiet "$checkout" clone
url=$("${PYTHON:-python3}" -c 'import pathlib; print(pathlib.Path("clone").resolve().as_uri())')
"$checkout/.venv/bin/uv" build --quiet --wheel --out-dir . clone

for package in "$(ls ./*.whl)[postgres]" "stream-rig[postgres] @ git+file://localhost${url#file://}"; do
    "${PYTHON:-python3}" -m venv --clear venv
    venv/bin/python -m pip install --quiet --disable-pip-version-check "$package"
    venv/bin/rig servers install postgres
    venv/bin/python -m pytest -q --require-live test_orders.py
done
