#!/usr/bin/env bash
# Prints a txn log, as zabra inspect does. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

[[ $1 == -d || $1 == --dump ]] && shift
if [[ $# != 1 || $1 == -* ]]; then
  echo "Usage: $0 [-d] <txn-log>. A log is never rewritten or cut: see zabra repair and zabra restore." >&2
  exit 1
fi
zabra_exec main.js inspect "$1"
