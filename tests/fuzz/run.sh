#!/bin/sh
# Runs the fuzz targets under ASan and UBSan, each on a core of its own, as many at once as there
# are cores. Findings go to build-fuzz/findings.
# Usage: run.sh [SECONDS [TARGET]...]
set -eu
cd "$(dirname "$0")/../.."
seconds=${1:-900}
if [ $# -gt 1 ]; then
	shift
else
	set -- records deframe native differential opencsd spe counts branch_list convert
fi

tests/long/variant.sh fuzz "${CLANG:-clang}" \
	"-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" auxprof fuzzers
"${PYTHON:-/usr/bin/python3}" tests/fuzz/seeds.py build-fuzz/auxprof build-fuzz/seeds
cd build-fuzz
export AUXPROF_FUZZ_SEEDS="$PWD/seeds" HOME=/nonexistent DEBUGINFOD_URLS=
export LSAN_OPTIONS="suppressions=$PWD/../tests/support/leaks.supp:print_suppressions=0"

# Leaks are looked for once, at exit: OpenCSD's known one would set off a search after every input.
fuzz() {
	mkdir -p "corpus/$1" findings
	if "tests/fuzz/$1" -max_total_time="$seconds" -timeout=60 -detect_leaks=0 \
		-dict=../tests/fuzz/packets.dict -artifact_prefix="findings/$1-" \
		"corpus/$1" "seeds/$1" >"$1.log" 2>&1; then
		echo "$1: $(grep '^Done' "$1.log")"
	else
		echo "$1: FAILED; see build-fuzz/$1.log"
	fi
}

summary=$(mktemp)
trap 'rm -f "$summary"' EXIT
started=0
{
	for target; do
		fuzz "$target" &
		started=$((started + 1))
		[ $((started % $(nproc))) -ne 0 ] || wait
	done
	wait
} | tee "$summary"
! grep -q FAILED "$summary"
