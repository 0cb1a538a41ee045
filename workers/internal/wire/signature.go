package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers and the algorithm are those of Standard Webhooks, so that its
// libraries verify our calls.
const (
	idHeader        = "Webhook-Id"
	timestampHeader = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"

	keyPrefix   = "whsec_"
	shortestKey = 16
	tolerance   = 5 * time.Minute
)

// Key signs and verifies HTTP calls.
type Key []byte

// ParseKey reads a key in base64, with or without the "whsec_" prefix. Its
// error never quotes the key.
func ParseKey(text string) (Key, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), keyPrefix))
	if err != nil || len(key) < shortestKey {
		return nil, fmt.Errorf("a signing key is at least %d random bytes in base64: make one with `openssl rand -base64 32`", shortestKey)
	}
	return key, nil
}

// Sign adds the signature of one message to its header.
func (k Key) Sign(header http.Header, id string, body []byte, now time.Time) {
	header.Set(idHeader, id)
	header.Set(timestampHeader, strconv.FormatInt(now.Unix(), 10))
	header.Set(signatureHeader, k.signature(header, body))
}

// CheckFresh is the part of verification that needs no key and no body.
func CheckFresh(header http.Header, now time.Time) error {
	sent, err := strconv.ParseInt(header.Get(timestampHeader), 10, 64)
	if err != nil || header.Get(signatureHeader) == "" {
		return errors.New("the request is not signed: give the rule's config a signing key")
	}
	if now.Sub(time.Unix(sent, 0)).Abs() > tolerance {
		return fmt.Errorf("the signature's time is more than %s from this machine's: check both clocks", tolerance)
	}
	return nil
}

// Signed reports whether one of the header's signatures is this key's.
func (k Key) Signed(header http.Header, body []byte) bool {
	want := []byte(k.signature(header, body))
	for given := range strings.FieldsSeq(header.Get(signatureHeader)) {
		if hmac.Equal([]byte(given), want) {
			return true
		}
	}
	return false
}

func (k Key) signature(header http.Header, body []byte) string {
	mac := hmac.New(sha256.New, k)
	fmt.Fprintf(mac, "%s.%s.", header.Get(idHeader), header.Get(timestampHeader))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
