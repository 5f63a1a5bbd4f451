#compdef prof prof-run profd
# It reads the programs' --help, so it knows every option.

local -a program=($words[1]) specs names match mbegin mend
local help line section action description

if [[ $service == prof ]]; then
	if ((CURRENT == 2)); then
		names=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) */\1:/p')"})
		_describe command names
		return
	fi
	program+=($words[2])
	shift words
	((CURRENT--))
fi
help=$($program --help 2>/dev/null) || return

for line in ${(f)help}; do
	[[ $line =~ '^ +((-[a-zA-Z]), )?(--[a-z-]+)([= ]([^ ]+))? *(.*)$' ]] || continue
	names=($match[2] $match[3])
	description="[${match[6]//(#m)[][\\]/\\$MATCH}]"
	case $match[5] in
	METRIC) section=Metrics ;;
	FORMAT) section=Formats ;;
	*) section= ;;
	esac
	if [[ $section ]]; then
		action="($(sed -n "/$section:\$/,/^\$/s/^  \([a-z-]*\) .*/\1/p" <<<$help | tr '\n' ' '))"
	elif [[ $match[5] == [a-z]*\|* ]]; then
		action="(${match[5]//|/ })"
	elif [[ $match[3] == --event ]]; then
		action="_sequence compadd - ${${line##* }//|/ }"
	else
		action=_files
	fi
	for line in $names; do
		if [[ $match[5] ]]; then
			specs+=("*$line${${line:#-?}:+=}$description:${match[5]//:/\\:}:$action")
		else
			specs+=("$line$description")
		fi
	done
done

if [[ $service == prof-run ]]; then
	_arguments -S -A '-*' $specs '*::command:_normal'
else
	_arguments -S $specs '*:file:_files'
fi
