#!/bin/sh
# Looks for data races with -j4: in our code with ThreadSanitizer, and in OpenCSD with Helgrind.
set -eu
cd "$(dirname "$0")/.."
tests/variant.sh threads cc "-O1 -g -fsanitize=thread" auxprof
tests/variant.sh plain cc "-O2 -g" auxprof
exec "${PYTHON:-/usr/bin/python3}" tests/races.py build-threads/auxprof build-plain/auxprof
