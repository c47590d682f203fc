#!/bin/sh
# Runs the fuzz targets side by side under ASan and UBSan. Findings go to build-fuzz/findings.
# Usage: run.sh [SECONDS [TARGET]...]
set -eu
cd "$(dirname "$0")/../.."
seconds=${1:-900}
[ $# -gt 1 ] && shift || set -- records deframe native differential spe counts convert

tests/variant.sh fuzz "${CLANG:-clang}" \
	"-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" auxprof fuzzers
"${PYTHON:-/usr/bin/python3}" tests/fuzz/seeds.py build-fuzz/auxprof build-fuzz/seeds
cd build-fuzz
export AUXPROF_FUZZ_SEEDS="$PWD/seeds" HOME=/nonexistent DEBUGINFOD_URLS=
export LSAN_OPTIONS="suppressions=$PWD/../tests/leaks.supp"

for target; do
	mkdir -p "corpus/$target" findings
	# libFuzzer's time limits are wall time, which the targets share.
	"tests/fuzz/$target" -max_total_time="$seconds" -timeout=60 -rss_limit_mb=2048 \
		-print_final_stats=1 -artifact_prefix="findings/$target-" \
		"corpus/$target" "seeds/$target" >"$target.log" 2>&1 &
done
wait

status=0
for target; do
	grep "^Done" "$target.log" | sed "s/^/$target: /" | grep . && continue
	echo "$target: FAILED; see build-fuzz/$target.log"
	status=1
done
exit $status
