#!/usr/bin/env bash
# ZooKeeper's shell script, for Zabra. docs/commands.md describes it.
home=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
. "$home/bin/zkEnv.sh"

exec node "$home/dist/cli/main.js" cli "$@"
