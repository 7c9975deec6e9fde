package monitoring

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

const (
	// creatorPrefix and the cluster's name are the creator of a silence, which is the mark by which it is found again.
	creatorPrefix = "refit/"
	// backdating keeps a silence from being pending while the worker's clock is ahead. Alertmanager moves a start
	// in the past to its own now.
	backdating = time.Hour
)

// silencer keeps one cluster's silences.
type silencer struct {
	server   *alertmanager
	cluster  string
	lifetime time.Duration
	phases   map[upgrade.Silence]matchers
	// turn keeps a retry from looking while the attempt before it is still writing.
	turn sync.Mutex
}

// SilenceLifetime is how long a silence lasts unless it is kept again. It is 0 when silences are off.
func (m *Monitor) SilenceLifetime() time.Duration {
	if m.silencer == nil {
		return 0
	}
	return m.silencer.lifetime
}

// CheckSilences returns nil if Alertmanager lists its silences, or if silences are off. It changes nothing.
func (m *Monitor) CheckSilences(ctx context.Context) error {
	if m.silencer == nil {
		return nil
	}
	_, err := m.silencer.own(ctx)
	return err
}

// Keep makes the wanted silence end a lifetime from now, and then expires every other one that refit made for this
// cluster, in whichever run. It looks before it writes, so it is safe to repeat. It does nothing when silences are off.
func (m *Monitor) Keep(ctx context.Context, want upgrade.Silence, upgradeID string) error {
	s := m.silencer
	if s == nil {
		return nil
	}
	s.turn.Lock()
	defer s.turn.Unlock()

	unwanted, err := s.own(ctx)
	if err != nil {
		return err
	}
	if want != upgrade.NoSilence {
		if unwanted, err = s.place(ctx, want, upgradeID, unwanted); err != nil {
			return fmt.Errorf("keeping the %s silence in Alertmanager: %w", want, err)
		}
	}
	for _, old := range unwanted {
		if err := s.server.expire(ctx, old.ID); err != nil {
			return fmt.Errorf("expiring a silence in Alertmanager: %w", err)
		}
	}
	return nil
}

// own returns the cluster's silences, sorted so that every worker keeps the same one of two duplicates.
func (s *silencer) own(ctx context.Context) ([]silence, error) {
	silences, err := s.server.silences(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking Alertmanager for its silences: %w", err)
	}
	silences = slices.DeleteFunc(silences, func(other silence) bool { return other.CreatedBy != creatorPrefix+s.cluster })
	slices.SortFunc(silences, func(a, b silence) int { return strings.Compare(a.ID, b.ID) })
	return silences, nil
}

// place extends the wanted silence if it is among those that exist, or else makes it. It returns the others.
func (s *silencer) place(ctx context.Context, want upgrade.Silence, upgradeID string, existing []silence) ([]silence, error) {
	now := time.Now()
	wanted := silence{
		Matchers:  s.phases[want],
		StartsAt:  now.Add(-backdating),
		EndsAt:    now.Add(s.lifetime),
		CreatedBy: creatorPrefix + s.cluster,
		Comment:   fmt.Sprintf("refit is upgrading %s: %s (upgrade %s)", s.cluster, want, upgradeID),
	}
	if i := slices.IndexFunc(existing, func(old silence) bool {
		return old.Status.State == "active" && old.Comment == wanted.Comment && slices.Equal(old.Matchers, wanted.Matchers)
	}); i >= 0 {
		// With any other start, Alertmanager would replace the silence and not extend it.
		wanted.ID, wanted.StartsAt = existing[i].ID, existing[i].StartsAt
		existing = slices.Delete(existing, i, i+1)
	}
	return existing, s.server.put(ctx, wanted)
}
