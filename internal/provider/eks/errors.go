package eks

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

var credentialCodes = []string{"ExpiredTokenException", "InvalidSignatureException", "UnrecognizedClientException"}

// explain words an error of the SDK, and makes it a Failure if asking again would get the same answer.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	response, responded := errors.AsType[*awshttp.ResponseError](err)
	if !answered || !responded {
		return fmt.Errorf("%s: %w", doing, err)
	}
	code := answer.ErrorCode()
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	switch {
	case slices.Contains(credentialCodes, code):
		return fmt.Errorf("%s: the worker's AWS credentials have expired or are not valid: %w", doing, answer)
	case throttled, inUse(err), code == "ResourcePropagationDelayException", response.HTTPStatusCode() >= http.StatusInternalServerError:
		return fmt.Errorf("%s: %w", doing, answer)
	}
	return upgrade.Failf(upgrade.UpdateFailed, "%s: %s: %s", doing, code, answer.ErrorMessage())
}

// inUse means that EKS is busy with another update, which it may say even of a resource that is ACTIVE.
func inUse(err error) bool { return aws.ErrorCode(err) == "ResourceInUseException" }

func notFound(err error) bool { return aws.ErrorCode(err) == "ResourceNotFoundException" }

// problem words one of EKS's errors or health issues.
func problem[Code ~string](code Code, message *string, resources []string) string {
	text := fmt.Sprintf("%s: %s", code, strings.TrimSuffix(sdk.ToString(message), "."))
	if len(resources) > 0 {
		text += " (" + upgrade.List(resources) + ")"
	}
	return text
}
