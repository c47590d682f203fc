#!/bin/sh
# Builds a C program as ./app, records it, and has BOLT rewrite it as ./app.optimised.
# Usage: bolt.sh SOURCE [ARGUMENT]...     docs/bolt.md explains the steps.
set -eu
: "${AUXPROF:=auxprof}" "${PERF:=perf}" "${PERIOD:=1000003}" "${CC:=cc}" "${BOLT:=llvm-bolt}"
source=${1:?usage: bolt.sh SOURCE [ARGUMENT]...}
shift
set -x

$CC -O2 -Wl,--emit-relocs -Wl,--build-id "$source" -o app
"$PERF" record -o perf.data --aux-sample=8192 -e "{cs_etm//u,instructions/period=$PERIOD/u}" \
	-- ./app "$@"
"$AUXPROF" convert -f bolt --binary ./app -o app.pa perf.data
"$BOLT" app -o app.optimised --pa -p app.pa \
	--reorder-blocks=ext-tsp --reorder-functions=cdsort --split-functions
