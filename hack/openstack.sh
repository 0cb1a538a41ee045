#!/usr/bin/env bash
# A real, throw-away OpenStack on 127.0.0.1, from Debian 12's packages.
#   hack/openstack.sh COMMAND…   start the cloud, run COMMAND, and stop the cloud
#   hack/openstack.sh --unpack   only fetch the packages
# COMMAND finds the clouds "admin", "tenant" and "neighbour" in $OS_CLIENT_CONFIG_FILE.
# OPENSTACK_PORT is the first of five consecutive ports (default 15000).
set -euo pipefail

packages=(
  python3-keystone python3-nova python3-neutron python3-glance python3-placement python3-openstacksdk
  python3-pymysql mariadb-server-core
)

here=$(cd "$(dirname "$0")" && pwd)
root=${LASTRITES_TOOLS:-$here/../.tools}/openstack

# The packages are unpacked, not installed: that needs no root, leaves the system
# alone, and skips minutes of compiling Python modules that are never imported.
unpack() {
  local apt=(apt-get --quiet=2 --option Debug::NoLocking=true --option "Dir::Cache=$root/apt" --option "Dir::State::lists=$root/apt/lists")
  echo "unpacking OpenStack" >&2
  rm -rf "$root"
  mkdir -p "$root"/apt/{archives,lists}/partial
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${packages[@]}"
  find "$root/apt/archives" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb --extract {} "$root"
  rm -rf "$root/apt"
  echo "${packages[*]}" >"$root/packages"
}

if (($# == 0)); then
  echo "usage: $0 (COMMAND… | --unpack)" >&2
  exit 2
fi
if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || [[ ! -x /usr/bin/python3 ]]; then
  echo "OpenStack is run from Debian 12's packages: use that system, or a golang:bookworm container." >&2
  exit 1
fi
[[ -f $root/packages && $(<"$root/packages") == "${packages[*]}" ]] || unpack
[[ $1 != --unpack ]] || exit 0
exec /usr/bin/python3 -B "$here/openstack/cloud.py" "$(realpath "$root")" "$@"
