#!/usr/bin/env bash
# Records a release for the compatibility tests: its public surface, and data that it writes.
# Run it once, in a checkout of the release, because the chart and the example settings are read
# from the checkout. Then commit the new directory.
#   scripts/record-release.sh PATH/TO/poolkeeper
set -euo pipefail

binary=$(realpath "${1:?usage: scripts/record-release.sh PATH/TO/poolkeeper}")
cd "$(dirname "$0")/.."
version=$("$binary" --version | cut -d' ' -f2)
directory=$PWD/tests/e2e/compatibility/releases/$version

if [ -e "$directory" ]; then
  echo "$version is already recorded, and a release's record never changes" >&2
  exit 1
fi
mkdir "$directory"
# With CI set, a missing tool fails its test and cannot leave the record incomplete.
if ! CI=1 RECORD_BINARY=$binary RECORD_DIRECTORY=$directory cargo test --test e2e compatibility::; then
  rm -r "$directory"
  exit 1
fi
# A record never changes, so it must not hold a value that only one run gives, such as a time.
if ! CI=1 RECORD_BINARY=$binary cargo test --test e2e compatibility::; then
  echo "a second run of $version differs from its record, which is discarded" >&2
  rm -r "$directory"
  exit 1
fi
