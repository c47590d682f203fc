#!/bin/sh
# On Debian 12: installs what the build needs, builds in build/, and converts the example.
set -eu
cd "$(dirname "$0")/.."

tests/install-packages.sh build
[ -x configure ] || autoreconf -i
mkdir -p build/example
[ -f build/Makefile ] || (cd build && ../configure -q)
make -s -C build -j"$(nproc)"

set -x
build/auxprof convert examples/calls.data --binary examples/calls -o build/example/calls.pb.gz
build/auxprof convert examples/calls.data --binary examples/calls -o build/example/calls.json
build/auxprof convert examples/calls.data --binary examples/calls -o build/example/calls.pa
build/auxprof convert examples/calls.data --binary examples/calls -o build/example/calls.autofdo
