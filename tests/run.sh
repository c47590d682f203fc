#!/bin/sh
# On Debian 12: installs what the tests need, builds in build/, and runs them.
# Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

tests/install-packages.sh build test
[ -x configure ] || autoreconf -i
mkdir -p build
[ -f build/Makefile ] || (cd build && ../configure -q)
make -s -C build -j"$(nproc)"

[ $# -gt 0 ] || set -- tests
AUXPROF=build/auxprof exec /usr/bin/python3 -m pytest -q -n "$(nproc)" --dist loadfile "$@"
