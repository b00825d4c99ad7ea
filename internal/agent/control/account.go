package control

import (
	"cmp"
	"slices"

	"mpigpu.dev/mpigpu/internal/contract"
)

// Account is what happened on one worker.
type Account struct {
	// Sessions and Ranks count what was started there, and Finished the ranks that exited with 0.
	Sessions, Ranks, Finished int
	// Failure is the First among its ranks.
	Failure *Failure
	// Suspect is the First among those that did not get to fail. It counts only beside a Failure.
	Suspect *Failure
	// OOMKill says that the kernel has lately killed one of its processes for want of memory.
	OOMKill bool
	// Interrupted says that the worker got SIGTERM.
	Interrupted bool
	// Unmounted says that it lost its exported workspace, so the work's last writes may have failed.
	Unmounted bool
	// Requeue is the outcome that the work has asked for through scontrol, if it has.
	Requeue contract.Outcome
	// Survivors says that some process outlived SIGKILL, as one does that is stuck in a driver.
	Survivors bool
}

// Failure is a rank's.
type Failure struct {
	// Report lacks the Exit of a rank that MPI killed before it had said its code.
	Report contract.Report
	Blame  Blame
}

// Blame is how likely a Failure is to be the cause of the others. The lowest is the most likely.
type Blame int

// The values of Blame.
const (
	// Unstarted is for a rank that could not start, which no other rank brings about.
	Unstarted Blame = iota
	// Own is for a rank that failed, for all that is known, by itself.
	Own
	// Suspect is for a rank that was in trouble of its own, but may not have failed by it.
	Suspect
	// Bystander is for a rank that complained of a lost peer. It can well exit before that peer has.
	Bystander
)

// First returns the failure that caused the others, or nil if there are none.
func First(failures []Failure) *Failure {
	if len(failures) == 0 {
		return nil
	}
	return new(slices.MinFunc(failures, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Blame, b.Blame), a.Report.Time.Compare(b.Report.Time))
	}))
}
