package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/host/logging"
)

const (
	readyTimeout  = time.Minute
	readyInterval = 10 * time.Millisecond
)

// awaitNamespace waits until history and matching both answer for the namespace.
// The frontend's health check passes before they do.
func awaitNamespace(ctx context.Context, address, namespace string) error {
	c, err := client.NewLazyClient(client.Options{
		HostPort:  address,
		Namespace: namespace,
		Logger:    logging.Temporal(zap.NewNop()),
	})
	if err != nil {
		return fmt.Errorf("connecting to Temporal: %w", err)
	}
	defer c.Close()

	const probe = "refit-readiness-probe"
	return await(ctx, "Temporal", func(ctx context.Context) error {
		// Only a history shard that is up can say that a workflow does not exist.
		_, err := c.DescribeWorkflowExecution(ctx, probe, "")
		if _, notFound := errors.AsType[*serviceerror.NotFound](err); err != nil && !notFound {
			return err
		}
		_, err = c.DescribeTaskQueue(ctx, probe, enums.TASK_QUEUE_TYPE_WORKFLOW)
		return err
	})
}

// awaitUI waits until the UI answers with data that it got from Temporal.
func awaitUI(ctx context.Context, uiURL, namespace string) error {
	target := uiURL + "/api/v1/namespaces/" + url.PathEscape(namespace)
	return await(ctx, "the web UI", func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	})
}

func await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (last answer: %w)", what, ctx.Err(), err)
		case <-time.After(readyInterval):
		}
	}
}
