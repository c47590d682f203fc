#!/bin/sh
# Builds a C program as ./app, records it, and has GCC compile it again as ./app.optimised.
# It is written for AutoFDO 0.19 and GCC 12.
# Usage: gcc.sh SOURCE [ARGUMENT]...     docs/gcc.md explains the steps.
set -eu
: "${AUXPROF:=auxprof}" "${PERF:=perf}" "${PERIOD:=1000003}" "${CC:=gcc}"
source=${1:?usage: gcc.sh SOURCE [ARGUMENT]...}
shift
set -x

$CC -O2 -gdwarf-4 -Wl,--build-id "$source" -o app
"$PERF" record -o perf.data --aux-sample=8192 -e "{cs_etm//u,instructions/period=$PERIOD/u}" \
	-- ./app "$@"
"$AUXPROF" convert -f autofdo --autofdo-base=first-load --binary ./app -o app.autofdo perf.data
create_gcov --profiler=text --binary=app --profile=app.autofdo --gcov=app.afdo --gcov_version=1
if [ "$($CC -dumpversion | cut -d. -f1)" -ge 12 ]; then
	python3 "$(dirname "$0")/gcc_upgrade_profile.py" app.afdo
fi
$CC -O2 -gdwarf-4 -fauto-profile=app.afdo "$source" -o app.optimised
