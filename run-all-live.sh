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
exec ./run-tests.sh -q -o testpaths=tests/contract --require-any-live \
    --rig-html rig-runs/matrix.html "$@"
