#!/usr/bin/env bash
# Prints a snapshot, as zabra inspect does. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

[[ $1 == -d || $1 == -json ]] && set -- --json "${@:2}"
zabra_exec main.js inspect "$@"
