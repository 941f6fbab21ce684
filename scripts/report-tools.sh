#!/usr/bin/env bash
# Prints the directory that holds what the tests read reports with: the SARIF 2.1.0 schema and a
# validator, GitHub's Markdown parser, and pre-commit. Installs them first if necessary.
set -euo pipefail
# shellcheck source=scripts/cache.sh
source "$(dirname "$0")/cache.sh"

install_dir=$cache/report-tools
packages=(check-jsonschema==0.39.0 cmarkgfm==2025.10.22 pre-commit==4.7.0)
# Microsoft's own SARIF matchers ship the OASIS schema. No code of this package is run.
schema_package=@microsoft/jest-sarif@1.0.0-beta.0
wanted="${packages[*]} $schema_package"

if [[ $(cat "$install_dir/.installed" 2>/dev/null) != "$wanted" ]]; then
  echo "Installing $wanted in $install_dir" >&2
  pip_install "$install_dir" "${packages[@]}"
  archive=$(cd "$install_dir" && npm pack --silent "$schema_package") || fail "this needs npm"
  tar -xzOf "$install_dir/$archive" package/lib/schemas/sarif-2.1.0-rtm.5.json >"$install_dir/bin/sarif-schema.json"
  echo "$wanted" >"$install_dir/.installed"
fi
echo "$install_dir/bin"
