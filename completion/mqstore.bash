# shellcheck shell=bash
# Commands and options are read from --help, so they are never out of date.
_mqstore() {
  local program=$1 current=$2 previous=$3 words
  if ((COMP_CWORD == 1)); then
    words="$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p') --help --version"
  elif [[ $current == -* ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
  elif [[ $previous =~ ^--[a-z-]+$ ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n "s/^  $previous \([a-z0-9-]*|[a-z0-9|-]*\).*/\1/p" | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}
complete -o default -F _mqstore mqstore
