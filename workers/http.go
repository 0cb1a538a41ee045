package workers

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastrites/lastrites/workers/internal/wire"
)

// maxRequest has room for the largest object that etcd stores by default, even
// if JSON spends six bytes on each of its characters.
const maxRequest = 16 << 20

// HTTPOptions says who may call an [HTTPHandler]. It needs a token, a signing
// key or AllowAnonymous.
type HTTPOptions struct {
	// Token, if set, is the bearer token that every call must carry.
	Token string
	// SigningKeys, if any, are keys in base64, one of which must have signed
	// each call in the last five minutes. Give two while changing keys.
	SigningKeys []string
	// AllowAnonymous stands in for both, where something else authenticates the
	// caller. Whoever reaches the handler can then have it delete things.
	AllowAnonymous bool
	// Logger is told of each answer. Nil means [slog.Default].
	Logger *slog.Logger
}

// HTTPHandler serves a handler to a rule whose handler.name is "http". The
// handler's context ends at the attempt's deadline, or when lastrites hangs up.
// A panic fails that attempt alone. [Request.Config] is always nil.
//
// It fails if the options would let anyone in unasked, or if a signing key is
// empty or malformed.
func HTTPHandler(handler Handler, options HTTPOptions) (http.Handler, error) {
	server := &httpServer{handler: handler, token: strings.TrimSpace(options.Token), log: cmp.Or(options.Logger, slog.Default())}
	for i, text := range options.SigningKeys {
		key, err := wire.ParseKey(text)
		if err != nil {
			return nil, fmt.Errorf("SigningKeys[%d]: %w", i, err)
		}
		server.keys = append(server.keys, key)
	}
	if options.Token != "" && server.token == "" {
		return nil, errors.New("the token is only white space")
	}
	if server.token == "" && len(server.keys) == 0 && !options.AllowAnonymous {
		return nil, errors.New("the token is empty and there is no signing key: set Token or SigningKeys, or AllowAnonymous to serve anyone")
	}
	return server, nil
}

type httpServer struct {
	handler Handler
	token   string
	keys    []wire.Key
	log     *slog.Logger
}

var statusOf = map[string]int{
	wire.Cleaned: http.StatusOK,
	wire.Pending: http.StatusAccepted,
	wire.Retry:   http.StatusServiceUnavailable,
	wire.Refused: http.StatusUnprocessableEntity,
}

func (s *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reply wire.Reply
	received, status, err := s.admit(w, r)
	if err != nil {
		s.log.Warn("turned a request away", "from", r.RemoteAddr, "error", err)
		reply = wire.Reply{Outcome: wire.Refused, Message: err.Error()}
	} else {
		reply = received.run(r.Context(), s.handler, s.log)
		status = statusOf[reply.Outcome]
	}
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(time.Duration(reply.RetryAfter).Seconds()))))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply.Encode())
}

// admit gives the attempt, or else the status that turns the request away.
func (s *httpServer) admit(w http.ResponseWriter, r *http.Request) (attempt, int, error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return attempt{}, http.StatusMethodNotAllowed, errors.New("send a POST")
	}
	if s.token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
		return attempt{}, http.StatusUnauthorized, errors.New("the bearer token is missing or wrong: check the rule's tokenFile or tokenSecret")
	}
	if len(s.keys) > 0 {
		if err := wire.CheckFresh(r.Header, time.Now()); err != nil {
			return attempt{}, http.StatusUnauthorized, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return attempt{}, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over %d bytes", maxRequest)
	}
	if err != nil {
		return attempt{}, http.StatusRequestTimeout, fmt.Errorf("read the request: %w", err)
	}
	if len(s.keys) > 0 && !slices.ContainsFunc(s.keys, func(key wire.Key) bool { return key.Signed(r.Header, body) }) {
		return attempt{}, http.StatusUnauthorized, errors.New("the signature is wrong: check that the rule and the handler have the same key")
	}
	received, err := decodeAttempt(body)
	if err != nil {
		return attempt{}, http.StatusBadRequest, err
	}
	return received, 0, nil
}
