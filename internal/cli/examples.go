package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples has at least one line for each command. A test parses them all.
const examples = `scan -A
scan -n staging --older-than 0s
scan -A --exit-code -o json
scan -A -l team=shop --older-than 2d -o wide
scan -n staging --watch
explain namespace/staging
explain pvc data -n orders
explain namespace/staging namespace/qa -o wide
explain -f app.yaml
explain crd/widgets.example.com -o mermaid
resolve namespace/staging --dry-run
resolve cluster/edge -n metal
resolve crd/domains.platform.koli.io --handler-config url=http://localhost:8001
resolve namespace/staging --strip --repair
resolve --all -A --finalizer finalizer.keda.sh
resolve -A -l team=shop --reason ControllerMissing
ui
ui --contexts prod-eu,prod-us --no-browser
run --policy policy.yaml --http-addr :8080
pin crd/widgets.example.com --by job-1 --for 2h
unpin crd/widgets.example.com --by job-1
pins -o json
preview namespace/staging
preview --helm-release shop -n prod -o json
preview -f removed.yaml
teardown namespace/staging
teardown --helm-release shop -n prod
teardown --group example.com -A --crds --dry-run
rescue pvc/data -n orders --dry-run
rescue cephcluster/main -n rook-ceph
guard list -n staging
guard release secret/login -n staging
dlq list --reason Unreachable --older-than 1h
dlq show 5d41402abc4b2a76
dlq replay --all --reason Unreachable
dlq strip 5d41402abc4b2a76
dlq discard --all -n staging
tasks list --kind Machine
tasks list -l team=shop --sort-by .attempts --watch
tasks show 5d41402abc4b2a76
tasks approve 5d41402abc4b2a76
tasks approve --all -n staging
ledger list --since 7d
ledger list -o custom-columns=ID:.id,NAME:.object.name --no-headers
ledger show 9c1185a5 -o yaml
ledger show 9c1185a5 --manifest > object.yaml
ledger export --older-than 90d > acts.jsonl
ledger prune --older-than 90d
ledger accept-loss
orphans list -n staging
orphans list -o csv > orphans.csv
orphans show 9c1185a5c5e9fc54
orphans retry 9c1185a5c5e9fc54
orphans retry 9c1185a5c5e9fc54 --policy policy.yaml
orphans dismiss 9c1185a5c5e9fc54 --note CHG-1042
orphans dismiss --all --finalizer finalizer.keda.sh
policy check policy.yaml
policy check policy.yaml --offline
policy suggest > policy.yaml
policy suggest -n staging
catalog list
catalog show finalizers.fluxcd.io
catalog check ours.yaml
events --since 1h -n team-a
events --follow --type task.escalated,finalizer.stripped -o json
handle buckets -- ./delete-bucket.sh --region north
version -o json
`

// addExamples gives each command below parent the lines that start with its name.
func (a *app) addExamples(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		var own []string
		for line := range strings.Lines(examples) {
			typed := a.name + " " + strings.TrimSpace(line)
			if strings.HasPrefix(typed+" ", cmd.CommandPath()+" ") {
				own = append(own, "  "+typed)
			}
		}
		cmd.Example = strings.Join(own, "\n")
		a.addExamples(cmd)
	}
}
