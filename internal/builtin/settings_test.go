package builtin_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/workers"
)

// counting has the one type that no shipped handler's config has.
type counting struct{ workers.Handler }

func (counting) ConfigType() reflect.Type {
	return reflect.TypeFor[struct {
		Limit *int `json:"limit,omitempty"`
	}]()
}

func parseSettings(pairs ...string) (builtin.Settings, error) {
	handlers := builtin.New(builtin.Options{})
	handlers["counting"] = counting{}
	return handlers.ParseSettings(pairs)
}

func TestASettingGoesInItsTypeToTheHandlersThatHaveItsKey(t *testing.T) {
	settings, err := parseSettings("url=http://a/?b=c,d", "clusterDNS=123", "tokenSecret={namespace: a, name: b, key: c}",
		"skipPowerOff=true", "hardwareNamespaces=a, b", "authURLs=['https://a/b,c']", "limit=3")
	require.NoError(t, err)
	const endpoint = `"url": "http://a/?b=c,d", "tokenSecret": {"namespace": "a", "name": "b", "key": "c"}`
	for name, config := range map[string]string{
		"kong":       `{` + endpoint + `, "clusterDNS": "123"}`,
		"http":       `{` + endpoint + `}`,
		"tinkerbell": `{"skipPowerOff": true, "hardwareNamespaces": ["a", "b"]}`,
		"openstack":  `{"authURLs": ["https://a/b,c"]}`,
		"counting":   `{"limit": 3}`,
	} {
		filled, _ := settings.Fill(policy.Handler{Name: name})
		assert.JSONEq(t, config, string(filled.Config), name)
	}
	for _, name := range []string{"clusterapi", "inspect", "served-over-nats"} {
		filled, added := settings.Fill(policy.Handler{Name: name})
		assert.Nil(t, filled.Config, name)
		assert.Empty(t, added, name)
	}
}

func TestARuleKeepsItsKeysAndARecordDoesNot(t *testing.T) {
	settings, err := parseSettings("url=http://given", "timeout=5s")
	require.NoError(t, err)
	written := policy.Handler{Name: "kong", Config: []byte(`{"url":"http://written","clusterDNS":"svc"}`)}

	filled, added := settings.Fill(written)
	assert.JSONEq(t, `{"url": "http://written", "clusterDNS": "svc", "timeout": "5s"}`, string(filled.Config))
	assert.Equal(t, []string{"timeout"}, added)

	changed, set := settings.Override(written)
	assert.JSONEq(t, `{"url": "http://given", "clusterDNS": "svc", "timeout": "5s"}`, string(changed.Config))
	assert.Equal(t, []string{"url", "timeout"}, set)
}

func TestABadSettingIsRefusedWithoutItsValue(t *testing.T) {
	for pair, refusal := range map[string]string{
		"hunter2":                      "number 2 is not KEY=VALUE",
		"=hunter2":                     "number 2 is not KEY=VALUE",
		"http://me:hunter2@kong/?a=b":  "number 2 is not KEY=VALUE",
		"timeout=hunter2":              "timeout: the key is given twice",
		"url= ":                        "url: the value is empty",
		"URL=hunter2":                  "URL: no built-in handler has that key; they have allow",
		"skipDrain=hunter2":            "skipDrain: the value must be true or false",
		"skipDrain=null":               "skipDrain: the value must be true or false",
		"limit=1.5":                    "limit: the value must be a whole number",
		"stateNamespaces=hunter2,":     "stateNamespaces: the list has an empty item",
		"fallbackCredentials=hunter2":  "fallbackCredentials: the value must be a list",
		"tokenSecret={name: [hunter2":  "tokenSecret: the value must be a map",
		"tokenSecret={key: a, key: b}": "tokenSecret: the value must be a map",
	} {
		_, err := parseSettings("timeout=5s", pair)
		require.ErrorContains(t, err, refusal, pair)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
