# Sourced by gpu-bundle/watch, sanitize and inject, which set `command` to the subcommand that they try.
cd "$(dirname "$0")"
export GPUCHECK_DRIVER=real RUST_BACKTRACE=0
failed=()
try() { echo "== $*"; "$@" || failed+=("$*"); }
finish() { [ ${#failed[@]} -eq 0 ] || { printf 'FAILED: %s\n' "${failed[@]}"; exit 1; }; }

# Usage: line <file> <the last word of a line in it>
line() { echo "$(basename "$1"):$(grep -n "// $2\$" "$1" | cut -d: -f1),"; }

# Usage: build <a file in dumps/, less its .cu> <more options>. A function that ends in a launch is to keep its frame.
build() { (cd dumps && nvcc -O2 -g -Xcompiler -fno-optimize-sibling-calls -lineinfo -arch=native "$1.cu" -o "../$1" "${@:2}"); }

# Usage: reported <what the report must have>... -- <options and program>
reported() {
  local wanted=() report words
  while [ "$1" != -- ]; do wanted+=("$1"); shift; done
  report=$(timeout 90 "${command[@]}" "${@:2}" 2>&1) && { echo "it succeeded: $report"; return 1; }
  echo "$report"
  for words in "${wanted[@]}"; do grep -qF -- "$words" <<<"$report" || { echo "it lacks: $words"; return 1; }; done
}

# Times and process ids differ from run to run.
unsteady='ms|µs|ns|s'
steady() { sed -E "s/ *[0-9.]+ ?($unsteady)\b//g; s/process [0-9]+//" | sort; }

same() {
  local plain
  plain=$("$@" 2>&1; echo "status $?")
  diff <(steady <<<"$plain") <({ "${command[@]}" -q --timeout 60 -- "$@" 2>&1; echo "status $?"; } | steady)
}

# Usage: timed <ways to start a program, with | between them> <program>
timed() { python3 dumps/turns.py "$1|compute-sanitizer" "${@:2}"; }

cudarcs_examples_are_the_same() {
  cd cudarc
  for example in 0[1-69]-* 10-* matmul-kernel; do try same "./$example"; done
  cd ..
}
