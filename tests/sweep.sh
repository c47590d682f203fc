#!/bin/sh
# Runs sweep.py, which gets the arguments, on a build with ASan and UBSan.
set -eu
cd "$(dirname "$0")/.."
tests/variant.sh sweep cc "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all" auxprof
AUXPROF_SANITIZED=1 exec "${PYTHON:-/usr/bin/python3}" tests/sweep.py build-sweep/auxprof "$@"
