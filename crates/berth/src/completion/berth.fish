# Completion for berth in fish. The program itself knows what can come next.
function __berth_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l program (command -s -- (string replace -r '^~' $HOME -- $words[1]); or echo berth)
    $program completion fish -line "$(string escape -- $words | string join ' ') $(commandline --current-token --cut-at-cursor)" 2>/dev/null
end
complete --command berth --no-files --arguments '(__berth_complete)'
