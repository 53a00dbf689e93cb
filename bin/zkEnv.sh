# Sourced by the other scripts: finds the config directory and exports the settings kept there.
if [[ $1 == --config && $# -gt 1 ]]; then
  ZOOCFGDIR=$2
  shift 2
fi
ZOOCFGDIR=${ZOOCFGDIR:-$ZOO_CONF_DIR}
if [[ -z $ZOOCFGDIR ]]; then
  # Beside the bin/ that the script was called in, which may hold only a link to it.
  for ZOOCFGDIR in "$(dirname "$0")"/../{conf,etc/zookeeper} conf; do
    [[ -d $ZOOCFGDIR ]] && break
  done
fi
# The settings may be written in terms of these two.
ZOOBINDIR=${ZOOBINDIR:-$ZOOCFGDIR/../bin}
ZOOKEEPER_PREFIX=$ZOOCFGDIR/..
zabra_home=$(readlink -f "${BASH_SOURCE[0]}")
zabra_home=${zabra_home%/*/*}

# A script that cannot be read or parsed does not stop a client. A server sees that this is empty, and refuses to start.
zabra_sourced=$(CDPATH= cd "$ZOOCFGDIR" 2>/dev/null && pwd -P)
zabra_debian=
zabra_scripts=("$ZOOCFGDIR"/{zookeeper-env.sh,java.env})
if [[ -f $ZOOCFGDIR/environment ]] && grep -qs ^ZOOMAIN= "$ZOOCFGDIR/environment"; then
  # Debian's package keeps the server's flags in JAVA_OPTS.
  zabra_debian=yes
  zabra_scripts=("$ZOOCFGDIR/environment" /etc/default/zookeeper "${zabra_scripts[@]}")
fi
set -a
for zabra_script in "${zabra_scripts[@]}"; do
  [[ -f $zabra_script && -s $zabra_script ]] || continue
  # Bash would take a byte order mark, a no-break space or a carriage return for part of a word.
  zabra_text=$(LC_ALL=C sed $'s/^\xef\xbb\xbf//; s/\xc2\xa0/ /g; s/\r$//' "$zabra_script" | LC_ALL=C tr '\r' '\n')
  if ! LC_ALL=C grep -qsI '' "$zabra_script" || ! bash -n <<<"$zabra_text" 2>/dev/null; then
    echo "$zabra_script cannot be read as text, or has a syntax error" >&2
    zabra_sourced=
  elif [[ $zabra_text == "$(<"$zabra_script")" ]]; then
    . "$zabra_script"
  else
    eval "$zabra_text"
  fi
done
[[ $zabra_debian ]] && SERVER_JVMFLAGS="$JAVA_OPTS $SERVER_JVMFLAGS"
set +a
unset zabra_script zabra_text
export ZOOCFGDIR

# Prints the path of a config that is named with or without its directory.
zabra_config() {
  local config=${1:-${ZOOCFG:-zoo.cfg}}
  if [[ $config != */* && (-f $ZOOCFGDIR/$config || ! -f $config) ]]; then config=$ZOOCFGDIR/$config; fi
  echo "$config"
}

# Becomes one of the programs in dist/cli, and tells it not to run the settings a second time.
zabra_exec() {
  # Cron has a short PATH. The second place is that of the node which installed this package globally.
  PATH=$PATH:/usr/local/bin:$zabra_home/../../../bin
  ZABRA_SOURCED=$zabra_sourced exec node "$zabra_home/dist/cli/$1" "${@:2}"
}
