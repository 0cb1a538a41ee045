# The destroy Job's command. It exits 0 only if the state is left with no
# resources, and 3 if there was no real state to begin with.
set -eu
program=$1 input=$2 work=$3 report=$4 workspace=$5 state_path=$6 source=$7

export HOME="$work/home" TMPDIR="$work/tmp" CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
mkdir -p "$HOME" "$TMPDIR" "$work/module"
cd "$work/module"

fail() {
  echo "Error: $2" | tee "$report" >&2
  exit "$1"
}

# As PID 1, this shell has to pass SIGTERM on, or the program is killed with
# its lock still held.
step() {
  "$program" "$@" 2>"$work/errors" &
  child=$!
  trap 'kill -TERM "$child"; wait "$child"; exit 143' TERM
  status=0
  wait "$child" || status=$?
  cat "$work/errors" >&2
  if [ "$status" -ne 0 ]; then
    grep '^Error: ' "$work/errors" | head -n 3 >"$report"
    exit 1
  fi
}

pull() { step state pull -no-color >"$work/state"; }

# list_managed leaves out data sources, which destroy nothing.
list_managed() {
  step state list -no-color >"$work/addresses"
  grep -Ev '^(module\.[^.[]+(\[[^]]*\])?\.)*data\.' "$work/addresses" >"$work/managed" || true
}

command -v "$program" >/dev/null || fail 1 "the image has no $program on its PATH"
if [ -n "$source" ]; then
  step init -no-color -backend=false -from-module="$source"
  ls | grep -Eq '\.(tf|tofu)(\.json)?$' || fail 1 "the module source holds no .tf file"
fi
cp -RL "$input/module/." .
if [ -f "$input/state.gz" ]; then
  mkdir -p "$(dirname "$state_path")"
  gzip -dc <"$input/state.gz" >"$state_path"
fi
export TF_WORKSPACE="$workspace"
step init -no-color

pull
grep -q '"serial"' "$work/state" || fail 3 "there is no state"
list_managed
if [ ! -s "$work/managed" ] && grep -Eq '"serial": ?[01],' "$work/state"; then
  fail 3 "the state is empty, and as init would have made it"
fi

step destroy -no-color -auto-approve
list_managed
[ ! -s "$work/managed" ] || fail 1 "resources are left in the state"
