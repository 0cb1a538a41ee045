package console_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestNoPageHasASecretsData(t *testing.T) {
	t.Parallel()
	const password = "correct-horse"
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	applied := `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData": {"password": "` + password + `"}}'}`
	secret := stage.Delete(stage.Add("v1", "Secret", "login", "finalizers: ["+scenario.Abandoned+"], "+applied,
		"stringData: {password: "+password+"}"))
	b := open(t, cluster.Console(t, "-n", secret.Namespace, "--data-dir", t.TempDir()))
	keepsIt := func(part string) {
		b.sees(part, "login")
		page := b.value("document.body.innerHTML")
		assert.NotContains(t, page, password, part)
		assert.NotContains(t, page, base64.StdEncoding.EncodeToString([]byte(password)), part)
	}

	b.visit("/objects/secret/" + secret.Namespace + "/login")
	keepsIt("#graph")
	b.fill("#options summary", "\r")
	b.tick("[name=strip]")
	b.follow("#do-Plan")
	b.confirm("login", "1 stripped")
	keepsIt("#result")
	b.follow("#result a")
	keepsIt("#snapshot")
}
