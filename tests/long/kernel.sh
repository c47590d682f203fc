#!/bin/sh
# Checks decoding against Debian's kernels under qemu-system. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
tests/install-packages.sh kernel
exec tests/run.sh -n0 -s tests/kernel/real.py "$@"
