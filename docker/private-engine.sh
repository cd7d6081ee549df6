#!/bin/sh
# Runs a command against a throwaway Docker engine that holds all the images and has no network.
# This tests the container path where there is no engine and no registry. Run it as root on Debian:
#
#   apt-get install --no-install-recommends docker.io iproute2 mmdebstrap
#   docker/private-engine.sh .venv/bin/pytest tests/servers --servers container --require-live
set -eu
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
checkout=$(cd "$(dirname "$0")/.." && pwd)
home=$(mktemp -d /tmp/rig-engine-XXXXXX)
export DOCKER_HOST="unix://$home/docker.sock" RIG_WARM_DIR="$home/warm"

setpriv --pdeathsig TERM unshare --net sh -c 'ip link set lo up && exec dockerd "$@"' dockerd \
    --host "$DOCKER_HOST" --data-root "$home/data" --exec-root "$home/exec" --pidfile "$home/pid" \
    --iptables=false --ip 127.0.0.1 >"$home/log" 2>&1 &
engine=$!
trap 'kill $engine; wait $engine || true; rm -rf "$home"' EXIT
trap 'exit 130' INT TERM

sources=$(ls /etc/apt/sources.list.d/debian.sources 2>/dev/null || echo /etc/apt/sources.list)
# shellcheck disable=SC1091
mmdebstrap --quiet --variant=essential "$(. /etc/os-release && echo "$VERSION_CODENAME")" \
    "$home/base.tar" "$sources"
if ! timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 0.2; done'; then
    echo "Waited 60 s for the engine to answer. Its log ends:" >&2
    tail "$home/log" >&2
    exit 1
fi
docker import "$home/base.tar" localhost/stream-rig/base >/dev/null
"$checkout/.venv/bin/python" "$checkout/docker/build.py" --base localhost/stream-rig/base
nsenter --target $engine --net "$@"
