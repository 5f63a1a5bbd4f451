# shellcheck shell=bash
# Completion for prof, prof-run and profd. It reads their --help, so it knows every option.

# The words that may follow an option, given the help and the option's name.
_prof_values() {
	case $2 in
	--metric | -m) sed -n '/^Metrics:/,/^$/s/^  \([a-z-]*\) .*/\1/p' <<<"$1" ;;
	--format | -f) sed -n '/Formats:$/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$1" ;;
	--event | -e) sed -n 's/.* --event .* //p' <<<"$1" | tr '|' ' ' ;;
	--color) echo auto always never ;;
	*) sed -n "s/^ .* $2[= ]\([a-z-]*|[a-z|-]*\).*/\1/p" <<<"$1" | tr '|' ' ' ;;
	esac
}

# Where the command that prof-run is to run starts, if that is by the current word.
_prof_command_start() {
	local i word

	for ((i = 1; i <= COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if ((i < COMP_CWORD)) && [[ $word == -- ]]; then
			echo $((i + 1))
			return
		elif [[ $word != -* ]]; then
			echo "$i"
			return
		elif [[ ${COMP_WORDS[i + 1]-} == = ]]; then
			((i += 2))
		elif grep -qE -- "^ +($word, --[a-z-]+|(-., )?$word) [A-Za-z]" <<<"$1"; then
			((i++))
		fi
	done
}

_prof() {
	local program=("${COMP_WORDS[0]}") current=${COMP_WORDS[COMP_CWORD]} help words start
	local option=${COMP_WORDS[COMP_CWORD - 1]}

	[[ ${1##*/} == prof ]] && ((COMP_CWORD > 1)) && program+=("${COMP_WORDS[1]}")
	help=$("${program[@]}" --help 2>/dev/null) || return
	if [[ ${1##*/} == prof-run ]] && start=$(_prof_command_start "$help") && [[ $start ]]; then
		if declare -F _command_offset >/dev/null; then
			_command_offset "$start"
		elif ((start == COMP_CWORD)); then
			mapfile -t COMPREPLY < <(compgen -c -- "$current")
		fi
		return
	fi
	# Bash makes a word of the = in --heap=off.
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $current == = ]] && current=
	if [[ $current == -* ]]; then
		words=$(sed -n 's/^ *\(-., \)\?\(--[a-z-]\+\).*/\2/p' <<<"$help")
	elif [[ $option =~ ^-[a-z-]+$ ]]; then
		words=$(_prof_values "$help" "$option")
	else
		words=$(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$help")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _prof prof prof-run profd
