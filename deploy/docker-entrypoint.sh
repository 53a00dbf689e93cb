#!/usr/bin/env bash
# Does what the entrypoints of ZooKeeper's official image and of Bitnami's do, and then runs the command.
set -e
image=/opt/zabra/dist/cli/image.js

# A bind mount belongs to root, so root gives it away and then steps down. With --user, neither step is taken.
if [[ $EUID == 0 && $* =~ zkServer\.sh|zabra ]]; then
  layout=$(node "$image" layout)
  { read -r owner && mapfile -t directories; } <<<"$layout"
  for directory in "${directories[@]}" "$ZOO_LOG_DIR"; do
    mkdir -p "$directory"
    find -H "$directory" ! -user "${owner%:*}" -exec chown -h "$owner" {} + || echo "Cannot give $directory to $owner" >&2
  done
  exec setpriv --reuid "${owner%:*}" --regid "${owner#*:}" --clear-groups "$0" "$@"
fi

# `zabra server` writes the config itself, perhaps after the command has worked out ZOO_MY_ID.
[[ $* =~ (^|[ /])zabra( |$) ]] || node "$image" configure
exec "$@"
