#!/bin/sh
# Usage: run.sh PYTHON, where PYTHON has requirements.txt installed.
set -eu
[ -e "$RIG_STATE_DIR/part-0.sqlite3" ] || "$1" -m bytewax.recovery "$RIG_STATE_DIR" 1
PYTHONPATH=$(dirname "$0") exec "$1" -m bytewax.run running_total:flow \
    --recovery-directory "$RIG_STATE_DIR" --snapshot-interval 1 --backup-interval 0
