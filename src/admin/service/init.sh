#!/bin/sh
# shellcheck shell=sh
# Written by `pinward service install`, which replaces it. Put variables, such as keys, in /etc/default/pinward.
program='' home=''
keeper_pid=/var/run/pinward.pid
daemon_pid=/var/run/pinward-daemon.pid
log=/var/log/pinward.log

# alive PIDFILE WORD: sets $pid. WORD tells our process from one that got its number after a power cut.
alive() {
  pid=$(cat "$1" 2>/dev/null) && grep -qs -e "$2" "/proc/$pid/cmdline"
}
keeper() { alive $keeper_pid supervise; }
daemon() { alive $daemon_pid --service; }
either() { keeper || daemon; }

# outwait SECONDS TEST: fails if TEST still holds after that long.
outwait() {
  for _ in $(seq "$1"); do
    $2 || return 0
    sleep 1
  done
  ! $2
}

supervise() {
  ending='' child=''
  trap 'ending=yes; kill $child 2>/dev/null' TERM
  echo $$ >$keeper_pid
  set -a
  # shellcheck source=/dev/null
  [ ! -r /etc/default/pinward ] || . /etc/default/pinward
  set +a
  while [ -z "$ending" ]; do
    "$program" --home "$home" daemon --service &
    child=$!
    echo $child >$daemon_pid
    [ -z "$ending" ] || kill $child
    # A signal ends the wait before the daemon has ended.
    while wait $child; status=$?; kill -0 $child 2>/dev/null; do :; done
    child=''
    echo "the daemon ended with status $status"
    "$program" --home "$home" safe
    # A missing or broken config does not mend itself.
    [ $status -ne 2 ] || break
    [ -n "$ending" ] || sleep 2
  done
  rm -f $keeper_pid $daemon_pid
}

# The log is in RAM on these boards, so only its end is kept.
record() {
  trap '' TERM
  count=0
  while IFS= read -r line; do
    if [ $((count % 100)) -eq 0 ] && [ -f $log ] && [ "$(wc -c <$log)" -gt 131072 ]; then mv $log $log.old; fi
    count=$((count + 1))
    printf '%s\n' "$line" >>$log
  done
}

start() {
  ! keeper || return 0
  stop || return
  umask 077
  # shellcheck disable=SC2016 # The new shell expands these.
  (cd / && exec env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin \
    setsid sh -c '"$0" supervise 2>&1 | "$0" record' "$self") </dev/null >/dev/null 2>&1 &
  while ! keeper && kill -0 $! 2>/dev/null && [ $((tries = ${tries:-0} + 1)) -le 5 ]; do sleep 1; done
}

stop() {
  either || return 0
  kill "$pid" || return
  if ! outwait 20 daemon; then
    kill -KILL "$pid"
    outwait 5 daemon
  fi
  # This runs `safe` even if the keeper was killed, and cannot.
  outwait 20 keeper && { "$program" --home "$home" safe >/dev/null || true; }
}

self=$(readlink -f "$0")
case ${1:-} in
start | stop | supervise | record) $1 ;;
restart) stop && start ;;
reload) daemon && kill -HUP "$pid" ;;
status) if either; then echo "running"; else echo "not running" && exit 3; fi ;;
*) echo "Usage: $0 start|stop|restart|reload|status" >&2 && exit 2 ;;
esac
