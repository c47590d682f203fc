# shellcheck shell=bash
# Bash completion for auxprof. Where it offers nothing, bash completes file names.

_auxprof() {
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} choices=

	# Bash splits --option=value into three words.
	[[ $word == = ]] && word=
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	case $option in
	-f | --format) choices='pprof chrome perfetto calls bolt clang gcc go callgraph lcov autofdo llvm perfscript perfdata folded jsonl counts' ;;
	--basis) choices='samples trace' ;;
	--by) choices='function line loop branch call binary thread' ;;
	--counts) choices='weighted raw' ;;
	--list-inputs) choices='no paths recordings' ;;
	--decoder) choices='auto opencsd verify' ;;
	--autofdo-base) choices='file-offset first-load' ;;
	*)
		if [[ $word == -* ]]; then
			choices='--autofdo-base --binary --buildid-dir --comm --counts --cpu --decoder
				--each --event --format --help --itrace --jobs --json --kallsyms --last
				--max-slices --output --pid --quiet --recursive --resume --search --stats
				--stitch --strict --symfs --tid --time --verbose --version --vmlinux
				--basis --contexts --gcov-version --min-duration --names --by --top --list-inputs
				--function --inclusive --max-stacks'
		elif ((COMP_CWORD == 1)); then
			choices='convert report diff info dump'
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _auxprof auxprof
