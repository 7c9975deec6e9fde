package journal

import (
	"cmp"
	"encoding/json"
	"slices"

	"go.temporal.io/api/history/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

var (
	// committing are the activities after which a machine cannot be given back.
	committing = []string{"UpdateMachine", "RemoveMachine"}
	// ending are those with which a node's turn ends. They are repeated, and so are no part of its trail.
	ending = []string{"GiveBack", "MarkBroken", "RollBack", "FinishReplacement", "Finish"}
)

// Extend adds what a node's workflow did in this run to what it did before.
func (h *History) Extend(trail upgrade.Trail) upgrade.Trail {
	ended := false
	names := map[int64]string{}
	var updating int64
	for _, event := range h.Events {
		trail.Cancelled = trail.Cancelled || event.GetWorkflowExecutionCancelRequestedEventAttributes() != nil
		name := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
		taken := takenAtOnce(event)
		if name = cmp.Or(name, taken.Activity); !ended && slices.Contains(ending, name) {
			ended, trail.GivenBack = true, name == "GiveBack"
		}
		if taken.Activity != "" && !ended {
			trail.Answers = append(trail.Answers, taken)
		} else if name != "" && name != "RecallNode" && !ended {
			names[event.GetEventId()], trail.Committed = name, trail.Committed || slices.Contains(committing, name)
			if name == "UpdateMachine" {
				updating = event.GetEventId()
			}
		}
		if scheduled, answer := answerOf(event); names[scheduled] != "" {
			answer.Activity, answer.Commits = names[scheduled], slices.Contains(committing, names[scheduled])
			trail.Answers = append(trail.Answers, answer)
			delete(names, scheduled)
		}
	}
	// Any other activity that was under way is simply repeated.
	if names[updating] != "" {
		trail.Answers = append(trail.Answers, upgrade.Answer{Activity: names[updating], Interrupted: true, Commits: true})
	}
	return trail
}

// takenAtOnce is the answer of a step that a local activity saw through. It is zero for any other event.
func takenAtOnce(event *history.HistoryEvent) (answer upgrade.Answer) {
	if marker := event.GetMarkerRecordedEventAttributes(); marker.GetMarkerName() == "LocalActivity" {
		Decode(marker.GetDetails()["result"], &answer)
	}
	return answer
}

// ResultOf reads the result of the activity of that name, and reports whether it has one.
func (h *History) ResultOf(activity string, into any) bool {
	var wanted int64
	for _, event := range h.Events {
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == activity {
			wanted = event.GetEventId()
		}
		if scheduled, answer := answerOf(event); scheduled != 0 && scheduled == wanted {
			return json.Unmarshal(answer.Result, into) == nil
		}
	}
	return false
}

// answerOf also returns the event that scheduled the activity, or 0 if this one answers none.
func answerOf(event *history.HistoryEvent) (scheduled int64, answer upgrade.Answer) {
	completed, failed, timedOut := event.GetActivityTaskCompletedEventAttributes(), event.GetActivityTaskFailedEventAttributes(), event.GetActivityTaskTimedOutEventAttributes()
	if answer.Interrupted = timedOut != nil; failed != nil {
		answer.Failure = failureOf(failed.GetFailure())
	}
	Decode(completed.GetResult(), &answer.Result)
	return cmp.Or(completed.GetScheduledEventId(), failed.GetScheduledEventId(), timedOut.GetScheduledEventId()), answer
}
