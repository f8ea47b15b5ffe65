//! The scripts by which a shell asks Pinward for completions.

/// Each shell, its help, its example and its script. With nothing to offer, they all offer files.
pub const SCRIPTS: [(&str, &str, &str, &str); 3] = [
    (
        "bash",
        "For bash",
        "completions bash >> ~/.bashrc",
        r#"_pinward() {
  local word words=()
  COMPREPLY=()
  for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    [[ $word == '~' || $word == '~/'* ]] && word=$HOME${word:1}
    words+=("$word")
  done
  while IFS=$'\t' read -r word _; do
    COMPREPLY+=("$word")
  done < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _pinward pinward"#,
    ),
    (
        "zsh",
        "For zsh, after compinit",
        "completions zsh >> ~/.zshrc",
        r#"#compdef pinward
_pinward() {
  local -a found
  found=(${(f)"$("${(Q)words[1]}" --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  found=("${(@)${(@)found//:/\\:}/$'\t'/:}")
  _describe pinward found || _files
}
if [[ $funcstack[1] == _pinward ]]; then _pinward "$@"; else compdef _pinward pinward; fi"#,
    ),
    (
        "fish",
        "For fish",
        "completions fish > ~/.config/fish/completions/pinward.fish",
        r#"function __pinward_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l program $words[1]
    set -e words[1]
    $program --complete $words "$last" 2>/dev/null; or __fish_complete_path "$last"
end
complete -c pinward -f -a '(__pinward_complete)'"#,
    ),
];
