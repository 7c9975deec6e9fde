package workflows

import (
	"encoding/json"
	"slices"
	"strconv"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// Interceptor keeps a workflow's signals in order, stamps it and its activities with the revision, gives each activity
// its summary, and answers those that need not be run. Every worker, replayer and test of these workflows needs it.
func Interceptor() interceptor.WorkerInterceptor { return &workerInterceptor{} }

type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
}

func (*workerInterceptor) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

// inbox has the signals that are yet to be handled. On channels of their own, a pause and a resume that both arrived
// while no worker ran would lose their order.
type inbox struct {
	signals []upgrade.Order
}

type inboxKey struct{}

func inboxOf(ctx workflow.Context) *inbox { return ctx.Value(inboxKey{}).(*inbox) }

func (in *inbox) empty() bool { return len(in.signals) == 0 }

// has and settings are for a node's workflow, which takes nothing out.
func (in *inbox) has(signal string) bool {
	return slices.ContainsFunc(in.signals, func(order upgrade.Order) bool { return order.Action == signal })
}

func (in *inbox) settings() (all upgrade.Settings) {
	for _, order := range in.signals {
		all = all.With(order.Settings)
	}
	return all
}

func (in *inbox) take() (signal upgrade.Order) {
	signal, in.signals = in.signals[0], in.signals[1:]
	return signal
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	inbox inbox
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if workflow.GetInfo(ctx).Memo.GetFields()[upgrade.RevisionKey] == nil {
		if err := workflow.UpsertMemo(ctx, revisionMemo()); err != nil {
			return nil, err
		}
	}
	ctx = workflow.WithValue(ctx, stretchKey{}, &stretch{})
	return i.Next.ExecuteWorkflow(workflow.WithValue(ctx, inboxKey{}, &i.inbox), in)
}

func revisionMemo() map[string]any { return map[string]any{upgrade.RevisionKey: upgrade.Revision} }

func (i *inbound) HandleSignal(_ workflow.Context, in *interceptor.HandleSignalInput) error {
	if in.SignalName == upgrade.SignalCarryOver {
		return nil
	}
	var first, second json.RawMessage
	_ = converter.GetDefaultDataConverter().FromPayloads(in.Arg, &first, &second) // a payload that is not JSON counts as none
	//workflowcheck:ignore // it takes encoding/json to be random
	i.inbox.signals = append(i.inbox.signals, upgrade.OrderOf(in.SignalName, first, second))
	return nil
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	if earlier, carriedOver := ctx.Value(trailKey{}).(*trail); carriedOver {
		if answer := earlier.answer(ctx, name); answer != nil {
			return answer
		}
	}
	if answer := tryAtOnce(ctx, name, args); answer != nil {
		return answered(ctx, *answer)
	}
	interceptor.WorkflowHeader(ctx)[upgrade.RevisionKey] = &common.Payload{Data: []byte(strconv.Itoa(upgrade.Revision))}
	options := workflow.GetActivityOptions(ctx)
	options.Summary = activitySummary(name, args)
	return o.Next.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, args...)
}

func (o *outbound) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	interceptor.WorkflowHeader(ctx)[activities.DeadlineKey] = &common.Payload{Data: []byte(strconv.FormatInt(stretchOf(ctx).end.UnixMilli(), 10))}
	return o.Next.ExecuteLocalActivity(ctx, name, args...)
}
