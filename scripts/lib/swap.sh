# shellcheck shell=sh
# The board's half of scripts/deploy. It is sent as one argument, and dropbear takes at most 9,000 bytes of those.
upload=$1 checksum=$2 home=$3 restart=$4 program=$5 patience=$6 settle=$7
PATH=$PATH:/usr/local/bin:/usr/sbin:/sbin:$HOME/.local/bin
lock='' new=''
# A dropped connection must not leave an unproven binary in place.
trap '' HUP PIPE INT
trap 'rm -rf "$upload" "$lock" "$new"' EXIT

say() { printf '%s\n' "$*" 2>/dev/null; }
fail() { say "$*" >&2; exit 1; }

# limited SECONDS COMMAND...: a bad binary may hang, and that must end in a rollback too. Not every BusyBox has timeout.
limited() (
  left=$1
  shift
  "$@" </dev/null &
  child=$!
  (
    while kill -0 $child; do
      [ $((left -= 1)) -ge 0 ] || kill -KILL $child
      sleep 1
    done
  ) >/dev/null 2>&1 &
  wait $child
)

pinward() { limited $((patience + 90)) "$program" ${home:+--home "$home"} "$@"; }

# Prints the daemon's pid, if it is ready.
ready() {
  # Root may have a config of its own, which is not the service's.
  [ -n "$home$restart" ] || home=$(readlink /etc/pinward/home)
  pinward status --json 2>/dev/null | grep '"daemon":true' | sed -n 's/.*"pid":\([0-9]*\).*/\1/p'
}

# Starts what is at $program. The same daemon must be ready, and stay so: one that crashes comes back with another pid.
bring_up() {
  before=$(ready)
  if [ -n "$restart" ]; then
    limited $((patience + 30)) sh -c "$restart" >"$upload/said" 2>&1
  else
    pinward service install >"$upload/said" 2>&1
  fi
  status=$?
  say "$(cat "$upload/said")"
  [ $status -eq 0 ] || return 1
  if [ -z "$restart$was" ] && grep -q 'not started' "$upload/said"; then
    verdict='installed, but not started'
    return 0
  fi
  waited=0
  until pid=$(ready) && [ -n "$pid" ] && [ "$pid" != "$before" ]; do
    [ $((waited += 1)) -le "$patience" ] || { say "No new daemon was ready after ${patience}s."; return 1; }
    sleep 1
  done
  sleep "$settle"
  [ "$(ready)" = "$pid" ] || { say "The daemon did not stay up for ${settle}s."; return 1; }
  verdict="running, as pid $pid"
}

if [ -n "$restart" ]; then
  program=${program:-$(command -v pinward)}
  [ -n "$program" ] || fail "There is no pinward on the board's PATH. Say where it goes, with --to."
elif [ "$(id -u)" != 0 ]; then
  [ ! -L /etc/pinward/program ] || fail "The service is the system's. Deploy as root, or as a user of sudo."
  program=$(readlink "${XDG_CONFIG_HOME:-$HOME/.config}/pinward/program") || program=$HOME/.local/bin/pinward
elif ! program=$(readlink /etc/pinward/program); then
  program=/usr/local/bin/pinward
  [ -d /run/systemd/system ] || [ -d /etc/rcS.d ] || [ ! -e /etc/init.d/rcS ] || program=/usr/bin/pinward
fi
case $program in /*) ;; *) program=$PWD/$program ;; esac
[ ! -d "$program" ] || fail "$program is a folder. Give --to the file's own path."

# The lock is in /tmp, so that a reboot clears it.
mkdir /tmp/pinward-deploy 2>/dev/null || fail "Another deploy is at work. If none is, remove /tmp/pinward-deploy."
lock=/tmp/pinward-deploy new=$program.new old=$program.old

# Beside the old one, because only a rename within one file system is atomic.
{ mkdir -p "${program%/*}" && cp "$upload/pinward" "$new" && chmod 755 "$new"; } ||
  fail "$new cannot be written, and nothing was changed. Check the room and the permissions there."
rm "$upload/pinward"
[ "$(md5sum <"$new" | cut -c1-32)" = "$checksum" ] || fail "The copy is damaged, and nothing was changed. Try again."
version=$(limited 30 "$new" --version) || fail "The new binary does not run on this board, and nothing was changed."

was=$(ready)
rm -f "$old"
if [ -e "$program" ]; then
  ln "$program" "$old" 2>/dev/null || cp -p "$program" "$old" || fail "There is no room for $old. Nothing was changed."
fi
sync
mv -f "$new" "$program" || fail "$program cannot be replaced, and nothing was changed."
sync
if bring_up; then
  say "Deployed $program (${version#Version: }): $verdict."
  exit 0
fi

if [ ! -e "$old" ]; then
  [ -n "$restart" ] || pinward service uninstall >/dev/null
  fail "The new binary did not come up, and there is no earlier one to go back to."
fi
say "The new binary did not come up. Rolling back."
mv -f "$old" "$program" && sync
bring_up && fail "Rolled back: the old binary is $verdict."
pinward safe
fail "Rolled back, but the old binary does NOT come up either. Check the board now, and its config."
