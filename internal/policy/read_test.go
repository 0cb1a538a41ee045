package policy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

const full = `apiVersion: lastrites.dev/v1
kind: FinalizerPolicy
metadata:
  name: widgets
spec:
  budget: {strips: 0, cleanups: 7, per: 2h}
  rules:
    - name: previews
      match:
        apiGroups: [example.com]
        resources: [widgets]
        namespaces: ["team-*"]
        finalizers: [example.com/cleanup]
        objectSelector: {matchLabels: {tier: dev}}
        when: |
          object.spec.size > 1 &&
          object.spec.size < 5
      after: 90s
      handler:
        name: http
        config: {url: "http://cleaner/widgets", since: "2024-01-02"}
      retry: {attempts: 3, initial: 1s, max: 1m, deadline: 1h30m}
      onDeadLetter: {action: Strip, reasons: [Unreachable], after: 24h}
`

func TestEveryFieldIsRead(t *testing.T) {
	rule, err := parse(t, full).Match(widget(t), nil, cleanup)
	require.NoError(t, err)
	assert.Equal(t, "widgets/previews", rule.ID())
	assert.Equal(t, 90*time.Second, rule.After)
	assert.Equal(t, "http", rule.Handler.Name)
	assert.JSONEq(t, `{"url": "http://cleaner/widgets", "since": "2024-01-02"}`, string(rule.Handler.Config))
	assert.Equal(t, policy.Retry{Attempts: 3, Initial: time.Second, Max: time.Minute, Deadline: 90 * time.Minute}, rule.Retry)
	assert.Equal(t, policy.Budget{Strips: 0, Cleanups: 7, Per: 2 * time.Hour}, rule.Budget)
	assert.Equal(t, 24*time.Hour, rule.OnDeadLetter.After)
	assert.True(t, rule.OnDeadLetter.Strips(workers.Unreachable))
	assert.False(t, rule.OnDeadLetter.Strips(workers.Refused))
}

func TestOmittedFieldsHaveTheDocumentedDefaults(t *testing.T) {
	rule, err := parse(t, manifest("p", `{name: r, match: {finalizers: [example.com/cleanup]}}`)).Match(widget(t), nil, cleanup)
	require.NoError(t, err)
	assert.Equal(t, 10*time.Minute, rule.After)
	assert.Equal(t, policy.Retry{Attempts: 8, Initial: 5 * time.Second, Max: 10 * time.Minute, Deadline: 6 * time.Hour}, rule.Retry)
	assert.Equal(t, policy.Budget{Strips: 20, Cleanups: 100, Per: time.Hour}, rule.Budget)
	assert.Nil(t, rule.Handler)
	assert.Zero(t, rule.OnDeadLetter)
}

func TestAPolicyReadsTheSameHoweverItWasSaved(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(full))
	require.NoError(t, err)
	indented, err := json.MarshalIndent(json.RawMessage(asJSON), "", "\t")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(full)
	require.NoError(t, err)

	want := parse(t, full).Version()
	for name, text := range map[string]string{
		"CRLF":                    strings.ReplaceAll(full, "\n", "\r\n"),
		"a BOM":                   "\ufeff" + full,
		"UTF-16":                  utf16,
		"comments":                "# ours\n" + strings.Replace(full, "after: 90s", "after: 90s # enough", 1) + "# end",
		"empty documents":         "---\n---\n# nothing\n---\n" + full + "---\n\n",
		"no last newline":         strings.TrimSpace(full),
		"an unquoted date":        strings.Replace(full, `"2024-01-02"`, "2024-01-02", 1),
		"another unit":            strings.Replace(full, "90s", "1m30s", 1),
		"a merge key":             strings.Replace(full, "attempts: 3,", "<<: {attempts: 3},", 1),
		"JSON with 3.0":           strings.Replace(string(asJSON), `"attempts":3`, `"attempts":3.0`, 1),
		"JSON":                    string(asJSON),
		"JSON with BOM and tabs":  "\ufeff" + string(indented),
		"JSON with escaped slash": strings.ReplaceAll(string(asJSON), "/", `\/`),
		"kubectl's List":          fmt.Sprintf(`{"apiVersion": "v1", "kind": "List", "metadata": {}, "items": [%s]}`, asJSON),
		"JSON with surrogates":    strings.Replace(string(asJSON), `"metadata":{`, `"metadata":{"annotations":{"a":"\ud83d\ude00 \\"},`, 1),
		"JSON back to back":       `{"kind": "List", "items": []}` + "\n" + string(indented),
		"kubectl's extra fields":  strings.Replace(full, "metadata:", "metadata:\n  uid: u\n  generation: 2", 1) + "status: {conditions: []}\n",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parse(t, text).Version()) })
	}
}

func TestEveryChangeOfMeaningChangesTheVersion(t *testing.T) {
	for _, change := range [][2]string{
		{"strips: 0", "strips: 1"}, {"[example.com]", "[example.org]"}, {"[widgets]", "[gadgets]"}, {"team-*", "team*"},
		{"/cleanup", "/other"}, {"tier: dev", "tier: prod"}, {"objectSelector", "namespaceSelector"}, {"< 5", "< 6"},
		{"90s", "91s"}, {"name: http", "name: other"}, {"cleaner", "washer"}, {"attempts: 3", "attempts: 4"},
		{"[Unreachable]", "[Refused]"}, {"24h", "25h"}, {"after: 90s", "after: 90s\n      ignore: true"},
	} {
		assert.NotEqual(t, parse(t, full).Version(), parse(t, strings.Replace(full, change[0], change[1], 1)).Version(), change)
	}
}

func TestAFaultNamesItsFilePolicyRuleAndField(t *testing.T) {
	for _, c := range []struct{ old, typed, want string }{
		{"after: 90s", "afetr: 90s", "afetr: unknown field"},
		{"after: 90s", "After: 90s", "After: unknown field"},
		{"after: 90s", "after: 90", "after: must be a duration with a unit"},
		{"after: 90s", "after: 2days", `after: must be a duration with a unit, such as 0s, 90s, 10m, 7d or 1d12h, not "2days"`},
		{"after: 90s", "after: -1s", "after: must not be negative"},
		{"after: 90s", "after:", "after: has no value"},
		{"after: 90s", "after: 90s\n      after: 0s", "after: is given twice"},
		{"after: 90s", `ignore: "true"`, "ignore: must be true or false"},
		{"namespaces:", "namespace:", "match.namespace: unknown field"},
		{`["team-*"]`, "[]", "match.namespaces: is empty"},
		{`["team-*"]`, "team-a", "match.namespaces: must be a list"},
		{`["team-*"]`, `["team-?"]`, `match.namespaces[0]: "team-?": the only wildcard is "*"`},
		{`["team-*"]`, `[Team]`, "match.namespaces[0]: must be a namespace's name"},
		{"[example.com]", "[example.com/v1]", "match.apiGroups[0]: must be an API group without a version"},
		{"[example.com]", "[core]", `match.apiGroups[0]: the core group is written ""`},
		{"[widgets]", "[Widget]", "match.resources[0]: must be a lower-case plural"},
		{"[example.com/cleanup]", "[]", "match.finalizers: is required"},
		{"{matchLabels: {tier: dev}}", "{}", "match.objectSelector: is empty"},
		{"{matchLabels: {tier: dev}}", "{tier: dev}", "match.objectSelector.tier: unknown field"},
		{"tier: dev", "tier: true", "match.objectSelector.matchLabels.tier: must be text"},
		{"< 5", "<", "match.when: Syntax error"},
		{"object.spec.size > 1", "self.spec.size > 1", "match.when: undeclared reference to 'self'"},
		{"name: http", "name: a.>", "handler.name: must be 1 to 63 lower-case"},
		{"name: http", "name: picky", "handler.config: picky about that"},
		{"attempts: 3", "attempts: 0", "retry.attempts: must be 1 or more"},
		{"attempts: 3", "attempts: 2.5", "retry.attempts: must be a whole number"},
		{"initial: 1s", "initial: 0s", "retry.initial: must be longer than 0s"},
		{"initial: 1s", "initial: 2m", "retry.max: is shorter than retry.initial"},
		{"action: Strip", "action: strip", "onDeadLetter.action: must be Escalate or Strip"},
		{"reasons: [Unreachable],", "", "onDeadLetter.reasons: is required with Strip"},
		{"[Unreachable]", "[Timeout]", `onDeadLetter.reasons[0]: "Timeout" is not one of`},
	} {
		t.Run(c.want, func(t *testing.T) {
			policies, err := policy.Parse("p.yaml", []byte(strings.Replace(full, c.old, c.typed, 1)), policy.Options{
				CheckHandler: func(handler policy.Handler) error {
					if handler.Name == "picky" {
						return errors.New("picky about that")
					}
					return nil
				},
			})
			require.ErrorContains(t, err, `p.yaml: policy "widgets": rule "previews": `+c.want)
			assert.NotContains(t, err.Error(), "\n", "one mistake is one fault")
			assert.Empty(t, policies)
		})
	}
}

func TestAFileWithAnyFaultGivesNoPolicy(t *testing.T) {
	for want, text := range map[string]string{
		"p.yaml: the file is empty":                             " \n",
		"p.yaml: yaml: line 3":                                  "a: b\nc:\n\td: e\n",
		`document 2 has apiVersion "v1" and kind "ConfigMap"`:   full + "---\n{apiVersion: v1, kind: ConfigMap}",
		`has apiVersion "lastrites.dev/v2"`:                     strings.Replace(full, "/v1", "/v2", 1),
		"document 1 and document 2 have the same name":          full + "---\n" + full,
		`policy "widgets": spec: is given twice`:                full + full,
		"p.yaml: document 1: metadata.name: is required":        strings.Replace(full, "name: widgets", "labels: {}", 1),
		`policy "p": spec.rules[0].name: is required`:           manifest("p", "{match: {finalizers: [a]}}"),
		`rule "all": name: another rule of this policy has the`: manifest("p", stripAll+","+stripAll),
		`policy "widgets": spec.budget.strips: must be 0 or`:    strings.Replace(full, "strips: 0", "strips: -1", 1),
		`policy "p": spec: is given twice`: `{"apiVersion": "lastrites.dev/v1", "kind": "FinalizerPolicy", ` +
			`"metadata": {"name": "p"}, "spec": {"rules": []}, "spec": {}}`,
		"a no-break space":   strings.Replace(full, "kind: ", "kind:\u00a0", 1),
		"a Markdown fence":   "```yaml\n" + full + "```",
		"and 40 more":        manifest("p", strings.Repeat("{},", 25)),
		"excessive aliasing": aliasBomb(),
	} {
		policies, err := policy.Parse("p.yaml", []byte(text), policy.Options{})
		assert.ErrorContains(t, err, want)
		assert.Empty(t, policies, want)
	}
}

func aliasBomb() string {
	text := "a0: &a0 x\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestAFileOfCommentsHoldsNoPolicy(t *testing.T) {
	assert.True(t, parse(t, "# none yet\n").Empty())
}

func TestTheSizeLimitIsExact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.yaml")
	require.NoError(t, os.WriteFile(path, []byte(full+strings.Repeat("#", policy.MaxSize-len(full))), 0o600))
	policies, err := policy.ReadFile(path, policy.Options{})
	require.NoError(t, err)
	assert.Len(t, policies, 1)

	for _, size := range []int64{policy.MaxSize + 1, 64 << 30} {
		require.NoError(t, os.Truncate(path, size))
		_, err = policy.ReadFile(path, policy.Options{})
		assert.ErrorContains(t, err, path+" is larger than 4 MiB")
	}
}

func TestWhatIsValidAndWillNotWorkIsAWarning(t *testing.T) {
	for rule, want := range map[string]string{
		`match: {finalizers: [kubernetes.io/pv-protection]}`:                              "is protected, so the rule does not match it",
		`match: {finalizers: [a]}, allowProtected: true`:                                  "allowProtected: has no effect",
		`match: {finalizers: [a]}, ignore: true, handler: {name: h}`:                      "ignore: is true",
		`match: {finalizers: [a]}, onDeadLetter: {reasons: [Refused]}`:                    "no effect without action: Strip",
		`match: {finalizers: [a]}, onDeadLetter: {action: Strip, reasons: [PolicyError]}`: "never stripped",
	} {
		warnings := parse(t, manifest("p", "{name: r, "+rule+"}")).Policies()[0].Warnings
		require.Len(t, warnings, 1, rule)
		assert.Contains(t, warnings[0], want)
	}
	assert.Empty(t, parse(t, full).Policies()[0].Warnings)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{full, manifest("p", stripAll), `{"kind": "List", "items": []}`, "? [a]\n: &b {<<: *b}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		policies, err := policy.Parse("p.yaml", data, policy.Options{})
		if err != nil {
			require.Empty(t, policies)
			require.True(t, strings.HasPrefix(err.Error(), "p.yaml"), err)
			for line := range strings.SplitSeq(err.Error(), "\n") {
				require.Equal(t, safetext.Line(line), line)
			}
			return
		}
		set := policy.NewSet(policies...)
		require.Equal(t, set.Version(), parse(t, string(data)).Version())
		if rule, err := set.Match(widget(t), nil, cleanup); err != nil {
			requireOnlyEscalates(t, rule, err)
		}
	})
}

func TestEveryDurationTakesDays(t *testing.T) {
	const day = 24 * time.Hour
	set := parse(t, `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {budget: {per: 1d}, rules: [
		{name: r, match: {finalizers: [f]}, after: 7d, retry: {initial: 2d, max: 3d, deadline: 1d12h},
		onDeadLetter: {action: Strip, reasons: [NoHandler], after: 30d}}]}}`)
	r := set.Policies()[0].Rules[0]
	assert.Equal(t, []time.Duration{day, 7 * day, 2 * day, 3 * day, 36 * time.Hour, 30 * day},
		[]time.Duration{r.Budget.Per, r.After, r.Retry.Initial, r.Retry.Max, r.Retry.Deadline, r.OnDeadLetter.After})
}
