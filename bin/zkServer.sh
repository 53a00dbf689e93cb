#!/usr/bin/env bash
# ZooKeeper's server script, for Zabra. docs/reference.md describes it.
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/zkEnv.sh"

config=$(zabra_config "$2")

case $1 in
start | stop | restart | status)
  echo "Using config: $config" >&2
  zabra_exec zk-server.js "$1" "$config"
  ;;
start-foreground)
  echo "Using config: $config" >&2
  zabra_exec main.js server "$config"
  ;;
print-cmd)
  printf '%q ' env "ZOOCFGDIR=$ZOOCFGDIR" node "$zabra_home/dist/cli/main.js" server "$config"
  echo
  ;;
version)
  zabra_exec zk-server.js version
  ;;
*)
  echo "Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|restart|status|version|print-cmd} [zoo.cfg]" >&2
  exit 2
  ;;
esac
