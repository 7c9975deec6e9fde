package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/host/logging"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/workflows"
)

const (
	pollers = 8
	// activitySlots lets several clusters fill their windows. An activity that finds no slot would hold up a cancel.
	activitySlots = 20 * upgrade.MaxSlots
)

// tasks is which of a queue's a poller takes.
type tasks int

const (
	allTasks tasks = iota
	workflowTasks
	activityTasks
)

// service is the workflows and activities on one Temporal, for a worker or for a command that has none.
type service struct {
	activities.Activities
	// taskQueue is that of the runs, and ui the embedded Temporal's, if there is one.
	taskQueue, ui string
	log           *zap.Logger

	// working is set once it takes the runs' activities.
	working atomic.Bool

	carrier *carrier
	fatal   chan error
	undo    []func() // in the order of starting
}

func (s *service) connect(ctx context.Context, settings client.Options) (err error) {
	s.carrier, s.fatal = &carrier{namespace: settings.Namespace, log: s.log}, make(chan error, 1)
	s.Served.Config().Notifier.LinkTo(s.ui, settings.Namespace)
	settings.Logger = logging.Temporal(s.log)
	settings.ConnectionOptions.DialOptions = append(settings.ConnectionOptions.DialOptions, grpc.WithChainUnaryInterceptor(s.carrier.intercept))
	if s.Temporal, err = client.DialContext(ctx, settings); err != nil {
		return fmt.Errorf("connecting to Temporal at %s: %w", settings.HostPort, err)
	}
	s.carrier.temporal, s.undo = s.Temporal, append(s.undo, s.Temporal.Close)
	return nil
}

// wakeRuns comes before any work: a freeze that was added while no worker ran has to hold the next node too.
func (s *service) wakeRuns(ctx context.Context) error {
	config := s.Served.Config()
	withCalendar := upgrade.Where(config.Names(), func(name string) bool { return config.Clusters[name].Calendar != nil })
	return errors.Join(s.carrier.wakeAll(ctx, s.taskQueue), s.signalRuns(ctx, withCalendar, upgrade.SignalNewConfig))
}

func (s *service) signalRuns(ctx context.Context, clusters []string, signal string) (err error) {
	var ids []string
	for _, name := range clusters {
		ids = append(ids, upgrade.WorkflowIDPrefix+name)
	}
	for name := range s.Served.Config().Fleets { // one of their clusters may wait for a window
		ids = append(ids, upgrade.FleetIDPrefix+name)
	}
	for _, id := range ids {
		if err = unlessClosed(s.Temporal.SignalWorkflow(ctx, id, "", signal, nil)); err != nil {
			return fmt.Errorf("telling the run %s: %w", id, err)
		}
	}
	return nil
}

func (s *service) poll(taskQueue string, which tasks) error {
	w := worker.New(s.Temporal, taskQueue, worker.Options{
		Interceptors:                       []interceptor.WorkerInterceptor{workflows.Interceptor(), activities.AtOnce(s.working.Load)},
		MaxHeartbeatThrottleInterval:       activities.HeartbeatInterval,
		MaxConcurrentWorkflowTaskPollers:   pollers,
		MaxConcurrentActivityTaskPollers:   pollers,
		MaxConcurrentActivityExecutionSize: activitySlots,
		LocalActivityWorkerOnly:            which == workflowTasks,
		DisableWorkflowWorker:              which == activityTasks,
		OnFatalError: func(err error) {
			select {
			case s.fatal <- err:
			default: // the first is enough
			}
		},
	})
	if which != workflowTasks && taskQueue == s.taskQueue {
		s.working.Store(true)
	}
	if which != activityTasks {
		workflows.Register(w)
	}
	w.RegisterActivity(&s.Activities)
	if err := w.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	s.undo = append(s.undo, w.Stop)
	return nil
}

// beside runs work until the service stops.
func (s *service) beside(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	s.undo = append(s.undo, working.Wait, cancel)
}

func (s *service) stop() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
}
