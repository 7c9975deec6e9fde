package upgrade

import (
	"slices"
	"time"
)

// NodeStep is a node that a platform has yet to finish with. Its Step is empty until the platform takes it.
type NodeStep struct {
	Node string `json:"node"`
	Step string `json:"step,omitempty"`
}

// Move is something that a platform was seen to do with a node: it began a step, or ended the node's turn.
type Move struct {
	NodeStep
	Ending Ending `json:"ending,omitempty"`
}

// MovesSince compares the nodes that were in flight with those that are left. The endings come first.
func MovesSince(inFlight, left []NodeStep) (moves []Move) {
	for _, was := range inFlight {
		switch i := slices.IndexFunc(left, func(is NodeStep) bool { return is.Node == was.Node }); {
		case i < 0:
			moves = append(moves, Move{NodeStep{Node: was.Node}, NodeUpgraded})
		case left[i].Step == "":
			moves = append(moves, Move{left[i], NodeGivenBack})
		}
	}
	for _, is := range left {
		if is.Step != "" && !slices.Contains(inFlight, is) {
			moves = append(moves, Move{NodeStep: is})
		}
	}
	return moves
}

// Rolling has the turns that a platform has in flight, oldest first. The last of a turn's steps is under way.
type Rolling []NodeTurn

// Apply takes note of a move in a stage, and returns the node's turn as it then stands.
func (r *Rolling) Apply(stage Stage, move Move, at time.Time) NodeTurn {
	i := slices.IndexFunc(*r, func(turn NodeTurn) bool { return turn.Name == move.Node })
	if i < 0 {
		i, *r = len(*r), append(*r, NodeTurn{Name: move.Node, Pool: stage.Pool, Role: stage.Role(), Span: Span{StartedAt: at}, Ending: NodeInFlight})
	}
	turn := &(*r)[i]
	if len(turn.Steps) > 0 {
		took := Duration(at.Sub(turn.StartedAt))
		for _, step := range turn.Steps {
			took -= step.Total
		}
		turn.Steps[len(turn.Steps)-1].Total += took
	}
	if move.Ending == "" {
		turn.Steps = append(turn.Steps, Timing{Name: move.Step, Count: 1})
		return *turn
	}
	ended := *turn
	ended.EndedAt, ended.Ending = at, move.Ending
	*r = slices.Delete(*r, i, i+1)
	return ended
}

// Steps says which step each node is in.
func (r Rolling) Steps() (steps []NodeStep) {
	for _, turn := range r {
		steps = append(steps, NodeStep{turn.Name, turn.Steps[len(turn.Steps)-1].Name})
	}
	return steps
}
