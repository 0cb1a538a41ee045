#!/usr/bin/env bash
# Takes out one safety check at a time, and fails unless the check's test then
# fails too. No file is changed: the compiler is given an overlay.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
only=${1:-.}
survivors=0

# mutant TEST FILE SED-SCRIPT [FILE SED-SCRIPT]...
mutant() {
  local test=$1 overlay= count=0
  [[ $test =~ $only ]] || return 0
  shift
  while (($#)); do
    count=$((count + 1))
    sed "$2" "internal/$1" >"$scratch/$count.go"
    if cmp -s "internal/$1" "$scratch/$count.go"; then
      echo "internal/$1 no longer has the check for $test" >&2
      exit 1
    fi
    overlay+="${overlay:+,}\"$PWD/internal/$1\": \"$scratch/$count.go\""
    shift 2
  done
  echo "{\"Replace\": {$overlay}}" >"$scratch/overlay.json"
  # A test that builds the binary gets the overlay too.
  local -x GOFLAGS=-overlay=$scratch/overlay.json
  go test -c -vet=off -tags e2e -ldflags='-s -w' -o "$scratch/test" "./test/${package:-pipeline}"
  if (cd "test/${package:-pipeline}" && "$scratch/test" -test.run "^$test" -test.parallel 4 -test.failfast >"$scratch/log" 2>&1); then
    echo "SURVIVED  $test"
    survivors=$((survivors + 1))
  else
    grep -q -- "--- FAIL: $test" "$scratch/log" || { cat "$scratch/log"; exit 1; }
    echo "caught    $test"
  fi
}

mutant TestRule1AFailedCondition policy/set.go 's/^\t\t\tif err != nil {/\t\t\tif false {/'
mutant TestRule1AFinalizerWithNoRule remove/checks.go 's/r.headStartOver, //'
mutant TestRule2AForgedTask remove/remover.go 's/string(object.UID) != target.UID, //'
mutant TestRule2ARuleWithdrawn remove/removal.go 's/if !wanted(c) {/if false {/'
mutant TestRule3OnlyTheNamed remove/patch.go 's/= without(object.Finalizers, finalizer)/= nil/'
mutant TestRule3ASuccessor remove/patch.go '/kube.Precondition$/d; /patch.Metadata.Precondition =/d'
mutant TestRule3AConflictRepeats remove/removal.go 's/r.cleared(ctx, current, c.Finalizer, wanted)/r.Judge(ctx, current, c.Finalizer)/'
mutant TestRule4NoLedger remove/removal.go 's/r.Ledger.Begin(ctx, act); err != nil/r.Ledger.Begin(ctx, act); err != nil \&\& false/'
mutant TestRule4ASecretsData kube/object.go '/secret.Metadata.Annotations = nil/d'
mutant TestRule5 remove/checks.go 's/, r.notHeld)/)/'
mutant TestRule6AProtected policy/match.go 's/!m.catalog.Protected(finalizer)/true/'
mutant TestRule6AContainer remove/checks.go 's/, r.emptied)/)/'
mutant TestRule7AnOwner remove/checks.go 's/r.noTerminatingDependent, //'
mutant TestRule7AForeground remove/checks.go 's/r.noForegroundDependent, //'
mutant TestRule8 budget/budget.go 's/spent < limit.Count/true/'
mutant TestRule9OnlyAClearYes dispatch/attempt.go 's/cleanupErr == nil && result.Outcome == workers.Cleaned/result.Outcome != workers.Pending/'
mutant TestRule10 remove/related.go 's/if !sameController ||/if !sameController \&\& false ||/'

# The fault suite's checker has to notice too.
package=e2e/faults mutant TestTwoOfEverything budget/budget.go 's/spent < limit.Count/true/'

((survivors == 0))
