#!/usr/bin/env bash
# ZooKeeper's shell script, for Zabra. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

zabra_exec zk-cli.js "$@"
