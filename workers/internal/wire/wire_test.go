package wire_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers/internal/wire"
)

func TestASignatureIsThatOfStandardWebhooks(t *testing.T) {
	key, err := wire.ParseKey("whsec_MDEyMzQ1Njc4OWFiY2RlZg==\n")
	require.NoError(t, err)
	header := http.Header{}
	key.Sign(header, "id1", []byte("{}"), time.Unix(1700000000, 0))
	// printf %s 'id1.1700000000.{}' | openssl dgst -sha256 -hmac 0123456789abcdef -binary | base64
	assert.Equal(t, "v1,PUq4mgIGLeg6xMWWh7IOnhZ2W+7wK96aLlAU0ydJQtQ=", header.Get("webhook-signature"))
	assert.Equal(t, "id1", header.Get("webhook-id"))
	assert.Equal(t, "1700000000", header.Get("webhook-timestamp"))
}

func TestAReplyThatIsTooLongKeepsItsOutcomeAndSaysWhatItLost(t *testing.T) {
	text := wire.Reply{
		Outcome: wire.Refused, Message: strings.Repeat("\x00", 1<<20),
		Resources: slices.Repeat([]wire.Resource{{Type: "bucket", ID: "a"}}, 20000),
	}.Encode()
	assert.LessOrEqual(t, len(text), wire.MaxReply)
	var reply wire.Reply
	require.NoError(t, json.Unmarshal(text, &reply))
	assert.Equal(t, wire.Refused, reply.Outcome)
	assert.Contains(t, reply.Message, "of 20000 resources fit")
	assert.Greater(t, len(reply.Resources), 5000)
}
