# The destroy Job's command. It exits 0 only if the state is left with no
# resources; 3 if there was no real state to begin with; 4 if the login finds
# nothing of it; and 5 if the destroy itself failed.
set -eu
program=$1 input=$2 work=$3 report=$4 workspace=$5 state_path=$6 source=$7 resumes=$8

export HOME="$work/home" TMPDIR="$work/tmp" CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
mkdir -p "$HOME" "$TMPDIR" "$work/module"
cd "$work/module"

fail() {
  echo "Error: $2" | tee "$report" >&2
  exit "$1"
}

# As PID 1, this shell has to pass SIGTERM on, or the program is killed with
# its lock still held.
try() {
  "$program" "$@" 2>"$work/errors" &
  child=$!
  trap 'kill -TERM "$child"; wait "$child"; exit 143' TERM
  status=0
  wait "$child" || status=$?
  cat "$work/errors" >&2
  return "$status"
}

give_up() {
  grep '^Error: ' "$work/errors" | head -n 3 >"$report"
  exit "$1"
}

step() { try "$@" || give_up 1; }

pull() { step state pull -no-color >"$work/state"; }
holds_resources() { grep -Eq '"mode": ?"managed"' "$work/state"; }
# A state that nothing has written since init has a serial of 0 or 1.
was_written() { grep -Eq '"serial": ?([2-9]|[0-9]{2,}),' "$work/state"; }

# Lists the providers of the managed resources in one type of the plan's events.
providers() {
  grep "\"type\":\"$1\"" "$work/plan" | grep -v '"resource":"data\.' |
    sed -n 's/.*"implied_provider":"\([A-Za-z0-9_-]*\)".*/\1/p' | sort -u
}

# With a login to another account, a destroy succeeds by finding nothing. This
# is missingFromPlan in local.go, which has the reasons.
check_login() {
  if ! try plan -destroy -json >"$work/plan"; then
    # Only a plain plan gives its errors as text.
    step plan -destroy -no-color >/dev/null
    fail 1 "plan -destroy -json failed"
  fi
  sought=$(providers refresh_start)
  found=$(providers planned_change)
  [ -n "$sought$found" ] || fail 4 "a refresh found none of its resources"
  for provider in $sought; do
    if [ "$provider" != local ] && ! echo "$found" | grep -qx -e "$provider"; then
      fail 4 "a refresh found none of its $provider resources"
    fi
  done
}

command -v "$program" >/dev/null || fail 1 "the image has no $program on its PATH"
if [ -n "$source" ]; then
  step init -no-color -backend=false -from-module="$source"
  ls | grep -Eq '\.(tf|tofu)(\.json)?$' || fail 1 "the module source holds no .tf file"
fi
cp -RL "$input/module/." .
# A cloud block that names its workspace refuses any other, "default" included.
[ "$workspace" = default ] || export TF_WORKSPACE="$workspace"
step init -no-color
# Before init, it would be taken for a state to migrate.
if [ -f "$input/state.gz" ]; then
  mkdir -p "$(dirname "$state_path")"
  gzip -dc <"$input/state.gz" >"$state_path"
fi

pull
holds_resources || was_written || fail 3 "it is missing, or empty as init would have made it"
if holds_resources && [ "$resumes" = false ]; then
  check_login
fi
try destroy -no-color -auto-approve || give_up 5
pull
if holds_resources || ! grep -q '"serial"' "$work/state"; then
  fail 1 "destroy succeeded, but did not leave an empty state"
fi
