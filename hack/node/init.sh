#!/usr/bin/env bash
# PID 1 of the node. It has namespaces of its own, so nothing here changes the machine.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
address=10.244.0.1
. "$here/await.sh"
cd "$NODE_STATE"

isolate_files() {
  local controllers directory setting
  mount -t tmpfs tmpfs /run
  for directory in /var/lib /var/log; do
    mkdir -p ".$directory"
    mount --bind ".$directory" "$directory"
  done
  # Mounted afresh, each hierarchy has the node's own cgroup as its root.
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ $controllers ]] || continue
    mount --mkdir -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done </proc/self/cgroup
  # The kubelet insists on these, and they are the whole machine's. It gets copies.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    install -D <(echo "${setting#*=}") "/run/sysctl/${setting%=*}"
    mount --bind "/run/sysctl/${setting%=*}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /
}

make_network() {
  hostname node
  ip -batch - <<EOF
link set lo up
link add cni0 address 02:00:00:00:00:01 type bridge
address add $address/24 dev cni0
link set cni0 up
route add 10.96.0.0/16 dev cni0
EOF
  sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

make_credentials() {
  local token
  token=$(openssl rand -hex 16)
  (
    umask 077
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kubernetes -keyout server.key -out server.crt \
      -addext "subjectAltName=IP:$address,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
    echo "$token,admin,admin,system:masters" >tokens.csv
    kubectl config set-cluster node --server "https://$address:6443" --certificate-authority server.crt --embed-certs
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context node --cluster node --user admin
    kubectl config use-context node
  )
}

start() { "$@" >"$1.log" 2>&1 & }

start_servers() {
  mkdir -p /run/cni /var/lib/volumes/{1..4}
  cp "$here/bridge.conflist" /run/cni
  start containerd --config "$here/containerd.toml"
  start etcd --data-dir etcd --unsafe-no-fsync --log-level error
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $address --advertise-address $address \
    --tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file server.key --service-account-signing-key-file server.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --kubelet-preferred-address-types InternalIP
  await kubectl get --raw /readyz
  local client=(--kubeconfig "$KUBECONFIG") single=(--secure-port 0 --leader-elect=false)
  start kube-controller-manager "${client[@]}" "${single[@]}" --service-account-private-key-file server.key \
    --root-ca-file server.crt --flex-volume-plugin-dir /run/flex --kube-api-qps 500 --kube-api-burst 1000
  start kube-scheduler "${client[@]}" "${single[@]}"
  start kubelet "${client[@]}" --config "$here/kubelet.yaml" --node-ip $address --max-open-files "$(ulimit -Hn)"
  await kubectl get node node
  start kube-proxy "${client[@]}" --proxy-mode iptables --cluster-cidr 10.244.0.0/24 --conntrack-max-per-core 0 --oom-score-adj 0
  start coredns -conf "$here/Corefile"
}

make_volumes() {
  kubectl create -f - <<EOF
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
EOF
  for path in /var/lib/volumes/*; do
    cat <<EOF
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-${path##*/}}
spec:
  storageClassName: local
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $path}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
EOF
  done | kubectl create -f -
}

isolate_files
make_network
make_credentials
start_servers
make_volumes
await kubectl wait --for condition=Ready node/node
await kubectl get serviceaccount default
touch started
# Waiting also reaps the containers' orphans.
wait
