#!/bin/sh
# Makes .venv, or brings it up to date. Set PYTHON to choose the interpreter.
set -eu
cd "$(dirname "$0")/.."

# Written last, so that an interrupted install is done again.
stamp=.venv/installed
wanted=$(cat .python-version pyproject.toml constraints.txt | cksum)
[ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && exit 0

# cassandra-driver and rocksdict have no builds for Python 3.15 yet.
python=${PYTHON:-python$(cat .python-version)}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))'; then
    echo "These scripts need Python $(cat .python-version): set PYTHON to one." >&2
    exit 2
fi
echo "Installing stream-rig and its drivers into .venv" >&2
"$python" -m venv --clear .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check \
    --constraint constraints.txt --editable '.[dev]'
echo "$wanted" > "$stamp"
