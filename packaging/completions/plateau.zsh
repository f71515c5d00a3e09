#compdef plateau
# plateau itself says what fits: see src/cli/complete.h.

local -a answer described expl
local program=${(Q)words[1]}
answer=("${(@f)$(${program/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")

if [[ $answer[1] == command* ]]; then
    local -i start=${answer[1]#command }
    shift start words
    (( CURRENT -= start ))
    _normal
    return
fi

compset -P 1 '--[^=]#='
case $answer[1] in
files) _files ;;
folders) _files -/ ;;
processes) _pids ;;
words)
    described=("${(@)answer[2,-1]/$'\t'/:}")
    _describe plateau described
    ;;
esac
