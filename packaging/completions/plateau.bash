# Completion for bash, with the bash-completion package. plateau itself says what fits: see src/cli/complete.h.

# COMP_WORDS is also split at "=" and ":", so a word may come later there than in `words`.
_plateau_command_at() {
    local IFS='' offset=0 passed=''
    local before="${words[*]:0:$1}"
    while ((${#passed} < ${#before} && offset < COMP_CWORD)); do
        passed+=${COMP_WORDS[offset++]}
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

_plateau() {
    # shellcheck disable=SC2034 # _init_completion sets them all.
    local cur prev words cword answer
    _init_completion -n =: || return
    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    [[ $cur != --*=* ]] || cur=${cur#*=}
    case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    processes) _pids ;;
    command*) _plateau_command_at "${answer[0]#command }" ;;
    words)
        COMPREPLY=("${answer[@]:1}")
        COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
        ;;
    esac
}

complete -F _plateau plateau
