#!/bin/sh
# Runs every built-in connector through its suites on real servers. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
scripts/venv.sh
case " $* " in
    *--servers[\ =]url* | *--servers[\ =]container*) ;;
    # The servers that did install can still be tested, and the summary names the rest.
    *) .venv/bin/rig servers install || true ;;
esac
# A check spends much of its time waiting for a server or for a driver's timer.
export PYTEST_XDIST_AUTO_NUM_WORKERS="${PYTEST_XDIST_AUTO_NUM_WORKERS:-$((2 * $(getconf _NPROCESSORS_ONLN)))}"
exec ./run-tests.sh -q -o testpaths=tests/contract --require-any-live \
    --rig-html rig-runs/matrix.html "$@"
