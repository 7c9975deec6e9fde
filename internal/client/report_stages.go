package client

import (
	"cmp"
	"encoding/json"

	"go.temporal.io/api/history/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

func (r *reader) readStage(event *history.HistoryEvent) {
	if activity := event.GetActivityTaskScheduledEventAttributes(); activity.GetActivityType().GetName() == "FollowStage" {
		r.endRolling(false)
		var skipped json.RawMessage
		r.stage = upgrade.Stage{}
		decode(activity.GetInput(), &skipped, &skipped, &r.stage)
		turn := upgrade.StageTurn{Name: r.stage.Name, Span: upgrade.Span{StartedAt: event.GetEventTime().AsTime()}}
		r.stages[event.GetEventId()], r.Stages = len(r.Stages), append(r.Stages, turn)
	}
	began := cmp.Or(
		event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId(), event.GetActivityTaskFailedEventAttributes().GetScheduledEventId(),
		event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(), event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId())
	if i, found := r.stages[began]; found {
		r.Stages[i].EndedAt = event.GetEventTime().AsTime()
	}
}

// readMoves gives a platform's nodes their turns. It drops a watch that was abandoned, as the workflow did.
func (r *reader) readMoves(event *history.HistoryEvent) {
	if name := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(); name == "WatchStage" || name == "LookAtStage" {
		r.watches[event.GetEventId()] = true
	}
	delete(r.watches, event.GetActivityTaskCancelRequestedEventAttributes().GetScheduledEventId())
	if done := event.GetActivityTaskCompletedEventAttributes(); r.watches[done.GetScheduledEventId()] {
		var moves []upgrade.Move
		decode(done.GetResult(), &moves)
		for _, move := range moves {
			if turn := r.rolling.Apply(r.stage, move, event.GetEventTime().AsTime()); turn.Ending != upgrade.NodeInFlight {
				r.Nodes = append(r.Nodes, turn)
			}
		}
	}
}

// endRolling lists the turns that were not seen to end.
func (r *reader) endRolling(stillWatched bool) {
	for _, turn := range r.rolling {
		if turn.Steps = turn.Steps[:len(turn.Steps)-1]; !stillWatched {
			turn.Ending = upgrade.NodeUnknown
		}
		r.Nodes = append(r.Nodes, turn)
	}
	r.rolling = nil
}
