#!/usr/bin/env bash
# A throw-away Kubernetes node that runs Pods, with no Docker, no registry and no route out.
#   hack/node.sh run COMMAND…   up, images, exec, down
#   hack/node.sh up | images | exec COMMAND… | down
# COMMAND runs on the node, with $KUBECONFIG, $E2E_IMAGE and $E2E_TOOLBOX_IMAGE set.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=${LASTRITES_TOOLS:-$(dirname "$here")/.tools}
name=${NODE_NAME:-lastrites-node}
export NODE_STATE=${NODE_STATE:-/tmp/$name}
export PATH=$tools/bin:$PATH:/usr/sbin:/sbin KUBECONFIG=$NODE_STATE/kubeconfig
export E2E_IMAGE=localhost/lastrites:e2e E2E_TOOLBOX_IMAGE=localhost/toolbox:e2e
. "$here/node/await.sh"

fail() {
  echo "$*" >&2
  exit 1
}

check_machine() {
  local elsewhere="Or run the tests on a cluster of your own: see docs/install.md."
  ((EUID == 0)) || fail "The node needs root. $elsewhere"
  [[ -d /sys/fs/cgroup/memory ]] || fail "The node needs cgroup v1. $elsewhere"
  hash containerd runc buildah iptables ip openssl && [[ -x /usr/lib/cni/bridge ]] ||
    fail "Install Debian's $(xargs <"$here/node/packages"). $elsewhere"
}

# The check on the namespace keeps a stale file from naming someone else's process.
init_pid() {
  local pid
  pid=$(pgrep --parent "$(<"$NODE_STATE/pid")") && [[ $(ip netns identify "$pid") == "$name" ]] && echo "$pid"
}

on_node() { nsenter --target "$(init_pid)" --net --mount --pid --uts --cgroup --wdns="$PWD" "$@"; }

# The node's cgroups are children of ours, so that our limits hold for it.
make_cgroups() {
  local controllers path parent
  while IFS=: read -r _ controllers path; do
    [[ $controllers ]] || continue
    parent=/sys/fs/cgroup/${controllers#name=}${path%/}
    mkdir "$parent/$name"
    echo "$parent/$name" >>"$NODE_STATE/cgroups"
    if [[ $controllers == cpuset ]]; then
      cp "$parent"/cpuset.{cpus,mems} "$parent/$name"
    fi
  done </proc/self/cgroup
}

up() {
  check_machine
  "$here/tools.sh" kubernetes kubelet coredns etcd helm tofu
  mkdir "$NODE_STATE" || fail "A node is already there; remove it with: $0 down"
  ip netns add "$name"
  make_cgroups
  (
    echo $BASHPID >"$NODE_STATE/pid"
    while read -r cgroup; do echo $BASHPID >"$cgroup/cgroup.procs"; done <"$NODE_STATE/cgroups"
    exec setsid ip netns exec "$name" unshare --mount --uts --cgroup --pid --fork --kill-child --mount-proc "$here/node/init.sh"
  ) </dev/null >"$NODE_STATE/init.log" 2>&1 &
  await test -e "$NODE_STATE/started" -o ! -d "/proc/$!"
  [[ -e $NODE_STATE/started ]] || fail "$(tail -n 20 "$NODE_STATE"/*.log)"
}

down() {
  [[ -f $NODE_STATE/cgroups ]] || return 0
  local pid cgroup
  # Everything on the node ends with its PID 1, and so do its mounts.
  if pid=$(init_pid 2>/dev/null); then
    kill -KILL "$pid"
    await test ! -d "/proc/$pid"
  fi
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || await find "$cgroup" -depth -type d -delete
  done <"$NODE_STATE/cgroups"
  [[ ! -e /run/netns/$name ]] || ip netns delete "$name"
  rm -rf --one-file-system "$NODE_STATE"
}

images() {
  go -C "$here/.." mod download
  on_node "$here/node/images.sh"
}

case ${1:-} in
  up | images | down) "$1" ;;
  exec) on_node "${@:2}" ;;
  run)
    [[ ! -e $NODE_STATE ]] || fail "A node is already there; remove it with: $0 down"
    trap down EXIT
    up
    images
    on_node "${@:2}"
    ;;
  *) fail "$(sed -n '2,5s/^# //p' "$0")" ;;
esac
