//go:build e2e

package chaos

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// longestCut outlasts both the agents' fencing and Kubernetes' patience with a node.
	longestCut = 60 * time.Second
	// hitTimeout is when a kind that has not hit is given up, and left to Check.
	hitTimeout = 5 * time.Minute
)

// hitWithEach injects each required kind until it has hit a running attempt. Pods go first, since a
// cut holds up most jobs, and the processes die while it lasts.
func (in *injector) hitWithEach(ctx context.Context, seed uint64, fail func(error)) {
	ctx, cancel := context.WithTimeout(ctx, hitTimeout)
	defer cancel()
	var kinds sync.WaitGroup
	begin := func(s strike, longestPause time.Duration) {
		s.random, s.running = stream(seed, slices.Index(Required, s.kind)), true
		kinds.Go(func() {
			pause(ctx, between(s.random, 0, longestPause))
			if err := in.hit(ctx, s); err != nil {
				fail(err)
			}
		})
	}
	for _, kind := range PodFaults {
		begin(strike{kind: kind}, 3*time.Second)
	}
	// The first job with a workspace may be the run's only one.
	begin(strike{kind: RestartNodePlugin}, 0)
	kinds.Wait()

	begin(strike{kind: CutNode, hold: 2 * longestCut, untilRetried: true}, 0)
	await(ctx, func() bool { return in.hasBegun(CutNode) })
	begin(strike{kind: StopNode, hold: time.Second}, 0)
	begin(strike{kind: KillManager}, 10*time.Second)
	begin(strike{kind: RestartAPIServer}, 20*time.Second)
	kinds.Wait()
}

// stream returns a seed's random numbers for faults. Jobs count their streams from the other end.
func stream(seed uint64, index int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, math.MaxUint64-uint64(index)))
}

func (in *injector) hit(ctx context.Context, s strike) error {
	for ctx.Err() == nil {
		fault, err := in.inject(ctx, s)
		if err != nil {
			return err
		}
		await(ctx, func() bool { return !slices.ContainsFunc(in.observer.unfinished(), fault.awaitsVerdictOf) })
		if fault.Hit(in.observer.histories()) && (fault.Outlasted || !s.untilRetried) {
			break
		}
	}
	return nil
}

// awaitsVerdictOf reports whether an unfinished job has yet to say what became of the attempt that was struck.
func (f Fault) awaitsVerdictOf(h History) bool {
	return h.Name == f.Job && h.Last().Attempt <= f.Attempt && !f.Hit([]History{h})
}

// strikeAtRandom injects faults until ctx ends, into attempts that are starting as well as running.
// Faults of pods, of nodes and of processes overlap.
func (in *injector) strikeAtRandom(ctx context.Context, seed uint64, fail func(error)) {
	var lanes sync.WaitGroup
	for i, lane := range []struct {
		kinds        []Kind
		longestPause time.Duration
	}{
		{PodFaults, 16 * time.Second},
		{NodeFaults, 50 * time.Second},
		{ProcessFaults, 90 * time.Second},
	} {
		random := stream(seed, len(Required)+i)
		lanes.Go(func() {
			for pause(ctx, between(random, 0, lane.longestPause)) {
				// A strike has its own stream, so that the search for its victim does not shift the later ones.
				s := strike{
					kind:    pick(random, lane.kinds),
					random:  rand.New(rand.NewPCG(seed, random.Uint64())),
					running: random.IntN(2) == 0,
					hold:    between(random, time.Second, longestCut),
				}
				if _, err := in.inject(ctx, s); err != nil {
					fail(err)
				}
			}
		})
	}
	lanes.Wait()
}
