#!/usr/bin/env bash
# Removes old snapshots and txn logs. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

zabra_exec zk-data.js cleanup "$(zabra_config)" "$@"
