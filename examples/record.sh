# shellcheck shell=sh
# Sourced by the guides' scripts. `record PROGRAM [ARGUMENT]...` writes perf.data in the way that
# MODE names; docs/recording.md says what each needs.
: "${AUXPROF:=auxprof}" "${PERF:=perf}" "${MODE:=strobing}" "${PRESET:=4}" "${PERIOD:=1000003}"

record() {
	case $MODE in
	strobing) set -- -e "cs_etm/autofdo,preset=$PRESET,timestamp=0/u" -e cycles/call-graph=fp/u -- "$@" ;;
	full) set -- -e cs_etm//u -- "$@" ;;
	pause)
		set -- -e cs_etm/aux-action=start-paused/u \
			-e cycles/aux-action=resume,period=2000003/u \
			-e cycles/aux-action=pause,period=100003/u -- "$@"
		;;
	samples) set -- --aux-sample=8192 -e "{cs_etm//u,instructions/period=$PERIOD/u}" -- "$@" ;;
	*)
		echo "MODE must be strobing, full, pause or samples" >&2
		return 2
		;;
	esac
	"$PERF" record -o perf.data "$@"
}
