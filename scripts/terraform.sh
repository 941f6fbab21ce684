#!/usr/bin/env bash
# Prints the directory that holds OpenTofu and moto. Installs them first if necessary, along with
# the google, aws and azurerm providers, which go into `plugins` beside that directory (2 GB).
set -euo pipefail
# shellcheck source=scripts/cache.sh
source "$(dirname "$0")/cache.sh"

install_dir=$cache/terraform
packages=(
  opentofu=1.11.5
  terraform-provider-google=7.33.0
  terraform-provider-aws=6.46.0
  terraform-provider-azurerm=4.74.0
)
moto='moto[server]==5.2.*'

if [[ $(cat "$install_dir/.installed" 2>/dev/null) != "${packages[*]} $moto" ]]; then
  conda_client >/dev/null || fail "this needs micromamba, mamba or conda"
  echo "Installing ${packages[*]} $moto in $install_dir" >&2
  conda_install "$install_dir" "${packages[@]}"
  pip_install "$install_dir/moto" --no-compile "$moto"
  ln -s ../moto/bin/moto_server "$install_dir/bin/moto_server"
  echo "${packages[*]} $moto" >"$install_dir/.installed"
fi
echo "$install_dir/bin"
