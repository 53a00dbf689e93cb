#!/usr/bin/env bash
# Makes the data directories of a new server. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

zabra_exec zk-data.js initialize "$(zabra_config)" "$@"
