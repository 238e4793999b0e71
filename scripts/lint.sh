#!/usr/bin/env bash
# Run clang-format, clang-tidy, shellcheck, flake8 and checkstyle; a regex narrows clang-tidy
source scripts/common.sh

need_packages git clang-format clang-tidy shellcheck flake8 checkstyle
tracked() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

tracked '*.cpp' '*.hpp' | xargs -0 clang-format --dry-run --Werror
tracked dev .ci/run '*.sh' '*.bash' | xargs -0 shellcheck --external-sources
tracked '*.py' | xargs -0 /usr/bin/python3 -m flake8
tracked '*.java' | xargs -0 checkstyle -c tests/interop/checkstyle.xml

configure build
# The units that are compiled, so in a unity build one for each folder; largest first.
jq -r '.[].file' build/compile_commands.json | grep -E "${1:-.}" | sort -u | xargs -d '\n' ls -S |
  xargs -d '\n' -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  clang-tidy -p build --quiet --extra-arg=-Wno-unknown-warning-option \
  --extra-arg=-Qunused-arguments --extra-arg=-Wno-ignored-optimization-argument \
  --extra-arg=-fno-caret-diagnostics
