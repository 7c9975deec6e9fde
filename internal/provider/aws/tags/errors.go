package tags

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

// Explain turns the error of a call to AWS into a sentence. A refusal that waiting will not cure becomes an
// *upgrade.Failure. Nil stays nil.
func Explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("%s: %w", doing, err)
	}
	if reason := passing(err); reason != "" {
		return fmt.Errorf("%s: %s: %w", doing, reason, answer)
	}
	// EC2 appends a kilobyte that only another API can decode.
	message, _, _ := strings.Cut(answer.ErrorMessage(), " Encoded authorization failure message")
	return upgrade.Failf(upgrade.UpdateFailed, "%s: AWS refused with %s: %s", doing, answer.ErrorCode(), message)
}

// passing says why AWS's answer may be another next time, or "" if it will not.
func passing(err error) string {
	code, status := aws.ErrorCode(err), 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled || status == http.StatusTooManyRequests {
		return "AWS is throttling calls"
	}
	if _, timedOut := retry.DefaultRetryableErrorCodes[code]; timedOut || status >= http.StatusInternalServerError {
		return "AWS is not answering properly"
	}
	if notFound(err) {
		return "AWS does not find a resource, which is either very new or just deleted"
	}
	switch code {
	case "ExpiredToken", "ExpiredTokenException", "RequestExpired":
		return "the AWS credentials have expired and need renewing"
	case "IncorrectState", "IncorrectInstanceState", "ScalingActivityInProgress", "ResourceContention", "ResourceInUse",
		"ConcurrentTagAccess", "ConditionalRequestConflict", "OperationAborted":
		return "the resource is busy"
	}
	return ""
}

func notFound(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return false
	}
	// Auto Scaling has no code of its own for it.
	return strings.HasSuffix(answer.ErrorCode(), "NotFound") ||
		answer.ErrorCode() == "ValidationError" && strings.Contains(answer.ErrorMessage(), "not found")
}
