# Sourced by .ci/run and scripts/before-release.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=line-tables-only

step_times=()
trap 'printf "%s\n" "${step_times[@]}"; echo "$SECONDS s in all"' EXIT

# Usage: step <command>
step() {
  local start=$SECONDS
  echo "== $*"
  "$@"
  step_times+=("$(printf '%4d s  %s' $((SECONDS - start)) "$*")")
  echo "${step_times[-1]}"
}

# Usage: install_packages <Debian packages>
install_packages() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "$@"
}
