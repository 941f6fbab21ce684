#!/usr/bin/env bash
# Prints the directory that holds what builds a release's binaries and the image's files: zig, which
# compiles and links for musl, cargo-zigbuild, cargo-auditable and Mozilla's CA certificates.
# Installs them first if necessary. The Dockerfile runs this too, so it needs no conda client.
set -euo pipefail
# shellcheck source=scripts/cache.sh
source "$(dirname "$0")/cache.sh"

install_dir=$cache/cross-tools
packages=(cargo-zigbuild==0.24.0 certifi==2026.10.19.post1 ziglang==0.14.1)
auditable=cargo-auditable@0.7.7

if [[ $(cat "$install_dir/.installed" 2>/dev/null) != "${packages[*]} $auditable" ]]; then
  echo "Installing ${packages[*]} $auditable in $install_dir" >&2
  pip_install "$install_dir" "${packages[@]}"
  # It does little work, so optimizing it would take longer than it could ever save.
  cargo install --quiet --locked --debug --root "$install_dir" "$auditable" >&2
  echo "${packages[*]} $auditable" >"$install_dir/.installed"
fi
echo "$install_dir/bin"
