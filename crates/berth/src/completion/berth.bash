# Completion for berth in bash. The program itself knows what can come next.
_berth() {
    local program
    program=$(type -P -- "${1/#\~/$HOME}") || program=berth
    mapfile -t COMPREPLY < <(COMP_LINE=$COMP_LINE COMP_POINT=$COMP_POINT "$program" berth "$2" "$3" 2>/dev/null)
    if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == */ ]]; then
        compopt -o nospace
    fi
}
complete -F _berth berth
