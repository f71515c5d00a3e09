# plateau itself says what fits: see src/cli/complete.h.

function __plateau_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    command --query $program; or return
    set -l answer ($program --complete $words[2..] "$typed" 2>/dev/null)

    if string match --quiet 'command *' -- $answer[1]
        set -l start (math (string split ' ' -- $answer[1])[2] + 1)
        complete --do-complete (string join ' ' -- (string escape -- $words[$start..]) "$typed")
        return
    end

    set -l option (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")
    set -l found
    switch "$answer[1]"
        case files
            # For a command that it doesn't know, fish offers files.
            set found (complete --do-complete "__plateau_unknown $value")
        case folders
            set found (__fish_complete_directories "$value")
        case processes
            set found (__fish_complete_pids)
        case words
            set found $answer[2..]
    end
    string join \n -- "$option"$found
end

complete --command plateau --no-files --arguments '(__plateau_complete)'
