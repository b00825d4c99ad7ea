// Package chaos runs jobs on the embedded cluster while its parts fail, and checks the operator's
// promises against what the ranks really did. The run is TestChaos, which `make chaos` starts; this
// package's own files are pure, and judge its Record.
package chaos

import (
	"slices"
	"time"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// Record is all that was seen of a run.
type Record struct {
	Jobs   []History
	Faults []Fault
	// LivePods did not end with their jobs.
	LivePods []string
	// AllGPUs is the phase that a job for every GPU reached, once the others had ended.
	AllGPUs v1alpha1.Phase
	// Leftovers are the objects that stayed when the jobs were deleted.
	Leftovers []string
}

// History is what was seen of a job.
type History struct {
	Job
	// Statuses has each new status, in order. Some may have been missed while the API server was down.
	Statuses []Sighting
	Ledger   Ledger
	// Reported is the first attempt whose launcher was seen to succeed, or 0.
	Reported int32
	// Files has the SHA-256 of each file that was fetched from its workspace after its end.
	Files map[string]string
}

// Sighting is a status, and when it was first seen.
type Sighting struct {
	Time time.Time
	v1alpha1.MPIGPUJobStatus
}

// Last returns the latest status, which is empty if there has been none.
func (h History) Last() Sighting {
	if len(h.Statuses) == 0 {
		return Sighting{}
	}
	return h.Statuses[len(h.Statuses)-1]
}

// failures returns every failure that a status has listed, which lists only the last ten.
func (h History) failures() []v1alpha1.Failure {
	var all []v1alpha1.Failure
	for _, status := range h.Statuses {
		for _, failure := range status.Failures {
			if !slices.ContainsFunc(all, func(f v1alpha1.Failure) bool { return f.Attempt == failure.Attempt }) {
				all = append(all, failure)
			}
		}
	}
	return all
}

// disruptedAfterCheckpoint reports whether an attempt was disrupted once the job had a checkpoint to lose.
func (h History) disruptedAfterCheckpoint() bool {
	synced := h.Ledger.With(Synced)
	return len(synced) > 0 && slices.ContainsFunc(h.failures(), func(f v1alpha1.Failure) bool {
		return isDisruption(f.Reason) && f.Attempt >= synced[0].Attempt
	})
}

// isDisruption does not ask the operator, whose judgement is what is being checked.
func isDisruption(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonWorkerEvicted, v1alpha1.ReasonWorkerPreempted, v1alpha1.ReasonWorkerDeleted, v1alpha1.ReasonWorkerRejected,
		v1alpha1.ReasonWorkerLost, v1alpha1.ReasonNodeLost, v1alpha1.ReasonLauncherLost,
	}, reason)
}
