# Sourced by the other scripts: finds the config directory and exports the settings kept there.
if [[ $1 == --config && $# -gt 1 ]]; then
  ZOOCFGDIR=$2
  shift 2
fi
if [[ -z $ZOOCFGDIR ]]; then
  # Beside the bin/ that the script was called in, which may hold only a link to it.
  ZOOCFGDIR=$(dirname "$0")/../conf
  [[ -d $ZOOCFGDIR ]] || ZOOCFGDIR=conf
fi

set -a
for settings in "$ZOOCFGDIR/zookeeper-env.sh" "$ZOOCFGDIR/java.env"; do
  [[ -f $settings ]] && . "$settings"
done
set +a
