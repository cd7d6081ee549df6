#!/bin/sh
# Makes .venv, or brings it up to date. Set PYTHON to choose the interpreter.
set -eu
cd "$(dirname "$0")/.."

# Written last, so that an interrupted install is done again.
stamp=.venv/installed
wanted=$(cat pyproject.toml constraints.txt | cksum)
[ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && exit 0

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "stream-rig needs Python 3.11 or newer: set PYTHON to one." >&2
    exit 2
fi
echo "Installing stream-rig and its drivers into .venv" >&2
[ -x .venv/bin/pip ] || "$python" -m venv .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint constraints.txt --editable '.[dev]'
echo "$wanted" > "$stamp"
