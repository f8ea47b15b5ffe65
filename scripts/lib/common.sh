# shellcheck shell=bash
# Shared by the scripts. All that they fetch goes under $cache, apart from the system's packages.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pinward
export root cache
# Debian keeps servers in sbin, which is not on a user's PATH.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

have() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@" >&2
}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=()
  if ! have apt-get; then
    say "This is not a Debian system, so nothing is installed. Your system's versions of these are needed: $*"
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing with apt-get: ${missing[*]}"
  apt_get update && apt_get install -y --no-install-recommends "${missing[@]}"
}

# need_servers NAME PACKAGE...: for a server of which tests start their own. Debian would leave one open to the network, so
# its service is turned off, unless the machine had it before.
need_servers() {
  local name=$1 is_new=true
  shift
  ! have "$name" || is_new=false
  need_packages "$@"
  if $is_new && have "$name" && [ -d /run/systemd/system ]; then as_root systemctl disable --now "$name" >&2; fi
}

# python_tools NAME REQUIREMENT...: makes $cache/NAME a virtual environment that holds the requirements.
python_tools() {
  local folder=$cache/$1
  shift
  [ "$(cat "$folder/requirements" 2>/dev/null)" != "$*" ] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv || return
  say "Installing with pip, into $folder: $*"
  python3 -m venv --clear "$folder" >&2 && "$folder/bin/pip" install -q "$@" >&2 && echo "$*" >"$folder/requirements"
}
