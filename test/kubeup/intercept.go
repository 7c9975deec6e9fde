package kubeup

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/test/cloud"
)

// Call is one call to AWS, seen from outside the SDK's own retries.
type Call struct {
	// Operation is as in "CreateTags". Input points to the SDK's input for it, and so does Output after Send.
	Operation     string
	Input, Output any
	// Send passes the call on.
	Send func() error
}

// Writes reports whether the call changes anything.
func (c *Call) Writes() bool {
	return !strings.HasPrefix(c.Operation, "Describe") && !strings.HasPrefix(c.Operation, "Get") && !strings.HasPrefix(c.Operation, "List")
}

// Intercept returns clients whose calls go to handle, which sends them on or answers with an error.
func Intercept(endpoint string, handle func(*Call) error) *aws.Clients {
	install := func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("intercept",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
				call := &Call{Operation: stack.ID(), Input: in.Parameters}
				call.Send = func() (err error) {
					out, metadata, err = next.HandleInitialize(ctx, in)
					call.Output = out.Result
					return err
				}
				err = handle(call)
				return out, metadata, err
			}), middleware.Before)
	}
	return aws.New(sdk.Config{
		Region: cloud.Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
		APIOptions: []func(*middleware.Stack) error{install},
	})
}

// Refusal is an error as AWS answers it.
func Refusal(code, message string) error {
	return &smithy.GenericAPIError{Code: code, Message: message}
}

// SendPaged is Send with pages of one item, after a first that is empty, as AWS's may be. moto seldom pages.
func (c *Call) SendPaged() error {
	in, out := "NextToken", "NextToken"
	if c.Operation == "DescribeLoadBalancers" {
		in, out = "Marker", "NextMarker"
	}
	token := reflect.ValueOf(c.Input).Elem().FieldByName(in)
	if !token.IsValid() {
		return c.Send()
	}
	page := 0
	if !token.IsNil() {
		page, _ = strconv.Atoi(token.Elem().String()) // the token is from below
		token.SetZero()
	}
	if err := c.Send(); err != nil {
		return err
	}
	output := reflect.ValueOf(c.Output).Elem()
	for _, items := range output.Fields() {
		if items.Kind() != reflect.Slice {
			continue
		}
		if page < items.Len() {
			output.FieldByName(out).Set(reflect.ValueOf(sdk.String(strconv.Itoa(page + 1))))
		}
		items.Set(items.Slice(max(page-1, 0), page))
	}
	return nil
}
