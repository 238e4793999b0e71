# shellcheck shell=bash
# Commands and options are read from --help, so they are never out of date.

# Prints each topic or group ($2) of the first directory on the command line. Names come from a
# store, so only those with no character that a shell would act on are offered.
_mqstore_names() {
  local word
  for word in "${COMP_WORDS[@]:2}"; do
    word=${word/#\~\//$HOME/}
    [[ -d $word ]] || continue
    # A topic with no messages yet is only in the table.
    { timeout 5 "$1" stat --json -- "$word"; cat -- "$word/config/topics.json"; } 2>/dev/null |
      LC_ALL=C grep -ao "\"$2\(Name\)\?\": \?\"[A-Za-z0-9_%.+-]*\"" | cut -d'"' -f4 | sort -u
    return
  done
}

_mqstore() {
  local program=$1 current=$2 previous=$3 words
  if ((COMP_CWORD == 1)); then
    words="$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p') --help --version"
  elif [[ $current == -* ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
  elif [[ $previous =~ ^(-t|--topic|--ignore-topic|--restore-topic)$ ]]; then
    words=$(_mqstore_names "$program" topic)
  elif [[ $previous == -g || $previous == --group || $previous == --ignore-group ]]; then
    words=$(_mqstore_names "$program" group)
  elif [[ $previous =~ ^--[a-z-]+$ ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n "s/^  $previous \([a-z0-9-]*|[a-z0-9|-]*\).*/\1/p" | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}
complete -o default -F _mqstore mqstore
