package autoscaling

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

var (
	credentialCodes = []string{
		"AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "RequestExpired",
		"SignatureDoesNotMatch", "UnrecognizedClientException",
	}
	deniedCodes = []string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
	// passingCodes say that AWS is busy with the resource, or has not caught up with it.
	passingCodes = []string{
		"IncorrectInstanceState", "InstanceRefreshInProgress", "InvalidInstanceID.NotFound", "RequestTimeout",
		"ResourceContention", "ResourceInUse", "ScalingActivityInProgress",
	}
)

// explain words an error of the SDK, and makes it a Failure if asking again would get the same answer.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return fmt.Errorf("%s: %w", doing, err)
	}
	code := answer.ErrorCode()
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	switch {
	case throttled:
		return fmt.Errorf("%s: AWS is throttling this account's requests: %w", doing, answer)
	case slices.Contains(credentialCodes, code):
		return fmt.Errorf("%s: the worker's AWS credentials have expired or are not valid: %w", doing, answer)
	case slices.Contains(deniedCodes, code):
		return upgrade.Failf(upgrade.UpdateFailed, "%s: the worker's IAM policy does not allow %s: %s", doing, operation(err), answer.ErrorMessage())
	case slices.Contains(passingCodes, code) || !refused(err):
		return fmt.Errorf("%s: %w", doing, answer)
	}
	return upgrade.Failf(upgrade.UpdateFailed, "%s: %s: %s", doing, code, answer.ErrorMessage())
}

func operation(err error) string {
	if call, ok := errors.AsType[*smithy.OperationError](err); ok {
		return call.Operation()
	}
	return "this"
}

// refused reports whether the call is known to have had no effect.
func refused(err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError
}

// unavailable reports whether the service answered with an error of its own, through all the SDK's attempts.
func unavailable(err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	_, throttled := retry.DefaultThrottleErrorCodes[aws.ErrorCode(err)]
	return ok && !throttled && response.HTTPStatusCode() >= http.StatusInternalServerError
}

// invalid reports whether err is a ValidationError with one of the phrases. Auto Scaling gives that code for
// most things that it refuses, so only the text tells them apart.
func invalid(err error, phrases ...string) bool {
	return aws.ErrorCode(err) == "ValidationError" &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) })
}

func instanceNotFound(err error) bool { return aws.ErrorCode(err) == "InvalidInstanceID.NotFound" }
