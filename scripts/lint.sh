#!/usr/bin/env bash
# Run clang-format, clang-tidy, shellcheck, flake8 and checkstyle; arguments narrow clang-tidy
source scripts/common.sh

need_packages git clang-format clang-tidy shellcheck flake8 checkstyle
tracked() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

tracked '*.cpp' '*.hpp' | xargs -0 clang-format --dry-run --Werror
tracked dev .ci/run '*.sh' '*.bash' | xargs -0 shellcheck --external-sources
tracked '*.py' | xargs -0 /usr/bin/python3 -m flake8
tracked '*.java' | xargs -0 checkstyle -c tests/interop/checkstyle.xml

configure build
if (($# == 0)); then set -- '*.cpp'; fi
tracked "$@" | xargs -0 -n 1 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  clang-tidy -p build --quiet --extra-arg=-Wno-unknown-warning-option \
  --extra-arg=-fno-caret-diagnostics
