#compdef berth
# Completion for berth in zsh. The program itself knows what can come next.
_berth() {
    local answer word about program=${(Q)words[1]/#\~/$HOME}
    local -a named
    whence -p -- $program >/dev/null || program=berth
    for answer in ${(f)"$($program completion zsh -line "${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"}; do
        word=${answer%%$'\t'*} about=${answer#*$'\t'}
        # zsh knows best how to show and quote files.
        if [[ $about == path ]]; then
            compset -P 1 '-*='
            _files
            return
        fi
        named+=("${${word//\\/\\\\}//:/\\:}${about:+:$about}")
    done
    _describe berth named
}

if [[ $funcstack[1] == _berth ]]; then
    _berth "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef _berth berth
fi
