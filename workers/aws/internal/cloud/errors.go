package cloud

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/workers"
)

const maxMessage = 300

// Error is AWS's own refusal of a call. Only its code tells one from another.
type Error struct {
	Code    string `xml:"Code"`
	Message string `xml:"Message"`
	status  int
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("%d %s", e.status, http.StatusText(e.status))
	}
	return e.Code + ": " + safetext.Clip(e.Message, maxMessage)
}

func (e *Error) passes() bool { return e.status >= http.StatusInternalServerError || Throttled(e) }

// errorIn reads a failed reply, and gives it the reason that its code implies.
func errorIn(status int, body []byte, sent aws.Credentials) error {
	var reply struct {
		Error Error `xml:"Error"`
		EC2   Error `xml:"Errors>Error"`
	}
	// A body that is not AWS's leaves the status alone.
	_ = xml.Unmarshal(body, &reply)
	failure := cmp.Or(reply.Error, reply.EC2)
	failure.status = status
	// A complaint about a signature quotes the request's headers.
	if sent.SessionToken != "" {
		failure.Message = strings.ReplaceAll(failure.Message, sent.SessionToken, "[session token]")
	}

	switch failure.Code {
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken", "RequestExpired":
		return workers.Retryable(workers.CredentialsRejected, &failure)
	case "AccessDenied", "UnauthorizedOperation", "OperationNotPermitted":
		return workers.Terminal(workers.Refused, &failure)
	}
	return &failure
}

// Throttled reports whether AWS asks for fewer calls.
func Throttled(err error) bool {
	failure, answered := errors.AsType[*Error](err)
	if !answered {
		return false
	}
	_, listed := retry.DefaultThrottleErrorCodes[failure.Code]
	return listed || failure.Code == "DependencyThrottle"
}

// InUse reports whether something still depends on what was to be deleted.
func InUse(err error) bool { return hasCode(err, "DependencyViolation", "ResourceInUse") }

func hasCode(err error, codes ...string) bool {
	failure, answered := errors.AsType[*Error](err)
	return answered && slices.Contains(codes, failure.Code)
}

func notFound(err error) bool {
	return hasCode(err, "LoadBalancerNotFound", "TargetGroupNotFound",
		"InvalidGroup.NotFound", "InvalidInstanceID.NotFound", "InvalidPermission.NotFound", "InvalidVpcID.NotFound")
}

func ignoreNotFound(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}
