# shellcheck shell=bash
# Sourced by the scripts that install programs. Defines the cache directory and the installers.

cache=${POOLKEEPER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/poolkeeper}
mkdir -p "$cache"

fail() {
  echo "error: $1" >&2
  exit 1
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# conda_install DIRECTORY PACKAGE...
conda_install() {
  local directory=$1
  shift
  rm -rf "$directory"
  "$(conda_client)" create --yes --quiet --prefix "$directory" --override-channels --channel conda-forge "$@" >&2
}

# conda_tools NAME PACKAGE...: prints the directory of the packages' programs, after installing them
# in the cache if necessary.
conda_tools() {
  local directory=$cache/$1
  shift
  if [[ $(cat "$directory/.installed" 2>/dev/null) != "$*" ]]; then
    conda_client >/dev/null || fail "this needs micromamba, mamba or conda"
    echo "Installing $* in $directory" >&2
    conda_install "$directory" "$@"
    echo "$*" >"$directory/.installed"
  fi
  echo "$directory/bin"
}

# pip_install DIRECTORY PACKAGE...: makes DIRECTORY a new virtual environment with the packages.
pip_install() {
  local directory=$1
  shift
  python3 -m venv --clear "$directory" >&2 || fail "this needs python3 with its venv module"
  "$directory/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}
