package terraform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/capitest"
	"github.com/lastrites/lastrites/workers"
)

func TestAnotherNamespacesStateTakesTheRulesWord(t *testing.T) {
	owner := applied(t)
	other := anotherStack(t)
	other.Backend = owner.Backend
	object := other.Object("network", "")

	result := requireFailure(t, backendtest.Delete(t, other.Kube, object, locally), workers.Refused, "not under stateNamespaces")
	assert.Equal(t, []string{"Secret " + owner.Namespace + "/" + stateName}, capitest.IDs(result.Remaining))

	claimant := owner.Object("network", "")
	shared := backendtest.Delete(t, other.Kube, object, fmt.Sprintf("{stateNamespaces: [%s], %s}", owner.Namespace, locally))
	requireFailure(t, shared, workers.Refused, "also uses")
	assert.Equal(t, bothServers, owner.Servers())

	owner.Kube.Delete(t, claimant)
	backendtest.Strip(t, owner.Kube, claimant)
	owner.requireDestroyed(shared)
}

func TestWhatIsRefusedStartsNothing(t *testing.T) {
	s, victim := applied(t), anotherStack(t)
	request := s.delete(s.jobRule(`moduleSources: ["https://git.example/acme/*"]`), "")
	const allowed = "https://git.example/acme/network.git"
	source := func(text string) string { return fmt.Sprintf(`"terraformModule": {"source": %q}`, text) }
	backend := func(text string) string { return fmt.Sprintf(`"backend": %q`, text) }
	kubernetes := func(settings string) string {
		return backend(fmt.Sprintf("terraform {\n backend \"kubernetes\" {\n namespace = %q\n %s\n }\n}", s.Namespace, settings))
	}
	env := func(variables string) string { return `"taskOptions": [{"for": ["*"], "env": [` + variables + `]}]` }

	for name, c := range map[string]struct{ fields, text string }{
		"an inline module":           {`"terraformModule": {"inline": "# mine"}`, "not under destroy.moduleSources"},
		"a ConfigMap":                {`"terraformModule": {"configMapSelector": {"name": "mine"}}`, "not under destroy.moduleSources"},
		"a look-alike owner":         {source("https://git.example/acme-evil/network.git"), "not under destroy.moduleSources"},
		"a path that climbs":         {source("https://git.example/acme/../evil/network.git"), "not of the form"},
		"a directory that climbs":    {source(allowed + "//../../home"), "not of the form"},
		"an option as the ref":       {source(allowed + "?ref=--upload-pack=x"), "not of the form"},
		"a user that hides the host": {source("https://git.example/acme/x@evil.example/" + backendtest.CloudKey), "not of the form"},
		"a file":                     {source("file://" + victim.Cloud), "not of the form"},
		"no module":                  {`"terraformModule": {"source": ""}`, "names no module"},
		"code in the backend":        {backend(s.Backend + `module "network" { source = "./mine" }`), "more than a backend"},
		"a file as the state":        {backend("terraform {\n backend \"local\" { path = \"" + victim.Cloud + "\" }\n}"), "on its own volume"},
		"a kubeconfig": {kubernetes("secret_suffix = \"network\"\n config_path = \"" + victim.Kube.Kubeconfig + "\""),
			"connection settings"},
		"a selector as the suffix": {kubernetes(`secret_suffix = "network,other"`), "do not spell out"},
		"an expression":            {kubernetes(`secret_suffix = "${"net"}work"`), "do not spell out"},
		"deep nesting":             {backend("a = " + strings.Repeat("[", 16000)), "not valid HCL"},
		"a huge backend":           {backend(strings.Repeat("#", 20000)), "over 16 KiB"},
		"arguments":                {env(`{"name": "TF_CLI_ARGS_destroy", "value": "-lock=false"}`), "cannot be passed on"},
		"a variable that doubles": {env(`{"name": "A", "value": "xx"}` + strings.Repeat(`, {"name": "A", "value": "$(A)$(A)"}`, 64)),
			"over 1 MiB"},
		"a script": {`"taskOptions": [{"for": ["preapply-delete"], "script": {"inline": "backup"}}]`,
			"scripts for its deletion"},
		"a volume":             {`"taskOptions": [{"for": ["*"], "volumes": [{"name": "host"}]}]`, "volumes"},
		"an approval":          {`"requireApproval": true`, "requireApproval"},
		"downloaded variables": {`"setup": {"resourceDownloads": [{"useAsVar": true}]}`, "resourceDownloads"},
		"another's git " +
			"token": {fmt.Sprintf(`"scmAuthMethods": [{"host": "git.example",
				"git": {"https": {"tokenSecretRef": {"namespace": %q, "name": "cloud-login"}}}}]`,
			victim.Namespace), "only its own is read"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := fmt.Sprintf(`{"spec": {%s, %s, %s}}`, backend(s.Backend), source(allowed), c.fields)
			requireFailure(t, rewritten(t, request, spec), workers.Refused, c.text)
		})
	}
	s.Kube.Create(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: theirs}}", victim.Namespace)
	for _, credential := range []string{
		fmt.Sprintf(`{"secretNameRef": {"namespace": %q, "name": "theirs"}}`, victim.Namespace),
		fmt.Sprintf(`{"secretNameRef": {"name": "../../%s/secrets/theirs"}}`, victim.Namespace),
		`{"aws": {"irsa": "a-role"}}`,
	} {
		spec := fmt.Sprintf(`{"spec": {%s, %s, "credentials": [%s]}}`, backend(s.Backend), source(allowed), credential)
		requireFailure(t, rewritten(t, request, spec), workers.CredentialsMissing, s.Namespace)
	}
	assert.Empty(t, s.inSandbox(jobs))
	assert.Empty(t, s.lockHolder())
}

func TestAnErrorShowsNoCredential(t *testing.T) {
	eachRunner(t, func(t *testing.T, rule runner) {
		s := applied(t)
		s.Module += "variable \"x\" {\n validation {\n condition = var.x == \"\"\n error_message = \"No.\\nError: bad key ${var.x}\"\n }\n}"
		request := s.delete(rule(s, inlineModules),
			`taskOptions: [{for: ["*"], env: [{name: TF_VAR_cloud, value: any}, {name: TF_VAR_x, value: $(CLOUD_KEY)}]}]`)
		requireFailure(t, request, workers.CleanupFailed, "bad key [redacted]")
	})
}
