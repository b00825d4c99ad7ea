package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// Fate is what becomes of a job that is left alone.
type Fate string

// The fates.
const (
	Succeeds    Fate = "succeeds"
	FailsOnce   Fate = "fails once"
	AlwaysFails Fate = "always fails"
)

// Reaction is what a rank does on SIGTERM.
type Reaction string

// The reactions.
const (
	Dies    Reaction = "dies"
	Ignores Reaction = "ignores"
	// Exits does so with 0, as after a checkpoint, which is no success.
	Exits Reaction = "exits"
)

const (
	// failureCode is that of a rank that fails as it was meant to.
	failureCode = 3
	// InFlight is how many jobs are unfinished at a time. They mostly want more GPUs than there are.
	InFlight = 5
	// RetriesOnFailure is every job's retries.onFailure.
	RetriesOnFailure = 1
)

// Job describes a job of a run.
type Job struct {
	Name               string
	Fate               Fate
	MPI                string
	Nodes, GPUsPerNode int32
	// Work is how long its ranks run before they exchange data.
	Work time.Duration
	// Script makes it call mpirun itself.
	Script    bool
	OnSIGTERM Reaction
	// RetriesOnDisruption is 0 or more than a run can spend.
	RetriesOnDisruption int32
	// Workspace is the mode of the workspace in which its ranks write checkpoints. It is empty if it has none.
	Workspace v1alpha1.WorkspaceMode
}

// Ranks counts the job's ranks, one for each GPU.
func (j Job) Ranks() int32 { return j.Nodes * j.GPUsPerNode }

// NewJob returns a seed's job of that index.
func NewJob(seed uint64, index int) Job {
	random := rand.New(rand.NewPCG(seed, uint64(index)))
	sizes := [][2]int32{{2, 1}, {2, 1}, {3, 1}, {1, 2}, {1, 1}, {2, 2}, {4, 1}, {2, 3}, {3, 2}}
	if index < InFlight {
		// The first jobs are small, so that the first faults have many to choose from.
		sizes = sizes[:4]
	}
	size := pick(random, sizes)
	// In turn, so that the shortest run has each.
	fates := []Fate{AlwaysFails, FailsOnce, Succeeds, Succeeds, Succeeds, Succeeds}
	return Job{
		Name:                fmt.Sprintf("job-%d", index),
		Fate:                fates[index%len(fates)],
		MPI:                 pick(random, []string{"openmpi4", "openmpi5", "mpich", "intelmpi"}),
		Nodes:               size[0],
		GPUsPerNode:         size[1],
		Work:                time.Duration(2+random.IntN(3)) * time.Second,
		Script:              random.IntN(3) == 0,
		OnSIGTERM:           pick(random, []Reaction{Ignores, Dies, Exits}),
		RetriesOnDisruption: pick(random, []int32{0, 100, 100, 100, 100, 100, 100, 100}),
		Workspace:           workspaceOf(index),
	}
}

// workspaceOf gives every fifth job a workspace, so that the shortest run has one. One in four of those is shared.
func workspaceOf(index int) v1alpha1.WorkspaceMode {
	switch {
	case index%20 == 12:
		return v1alpha1.WorkspaceShared
	case index%5 == 2:
		return v1alpha1.WorkspaceExported
	}
	return ""
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
