#!/usr/bin/env bash
# ZooKeeper's server script, for Zabra. docs/commands.md describes it.
home=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
. "$home/bin/zkEnv.sh"

config=${2:-${ZOOCFG:-zoo.cfg}}
if [[ $config != */* && (-f $ZOOCFGDIR/$config || ! -f $config) ]]; then config=$ZOOCFGDIR/$config; fi

case $1 in
start | stop | restart | status)
  echo "Using config: $config" >&2
  exec node "$home/dist/cli/zk-server.js" "$1" "$config"
  ;;
start-foreground)
  echo "Using config: $config" >&2
  exec node "$home/dist/cli/main.js" server "$config"
  ;;
version)
  exec node "$home/dist/cli/main.js" --version
  ;;
*)
  echo "Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|restart|status|version} [zoo.cfg]" >&2
  exit 2
  ;;
esac
