#!/usr/bin/env bash
# Prints the directory that holds the Python linters, kopf, which the benchmark compares poolkeeper
# with, and moto, whose EKS server the tests read. Installs them first if necessary.
set -euo pipefail
# shellcheck source=scripts/cache.sh
source "$(dirname "$0")/cache.sh"

install_dir=$cache/python
# moto's server needs Flask. Its `server` extra would add the libraries of every other AWS service.
packages=(flask==3.1.3 flask-cors==6.0.5 kopf==1.45.2 moto==5.2.7 mypy==2.5.0 ruff==0.17.8)

if [[ $(cat "$install_dir/.installed" 2>/dev/null) != "${packages[*]}" ]]; then
  echo "Installing ${packages[*]} in $install_dir" >&2
  pip_install "$install_dir" "${packages[@]}"
  echo "${packages[*]}" >"$install_dir/.installed"
fi
echo "$install_dir/bin"
