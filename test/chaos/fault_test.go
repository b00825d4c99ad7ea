package chaos

import (
	"slices"
	"time"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// Kind is a kind of fault.
type Kind string

// The kinds.
const (
	DeleteWorker        Kind = "worker deleted"
	ForceDeleteWorker   Kind = "worker force-deleted"
	EvictWorker         Kind = "worker evicted"
	DeleteLauncher      Kind = "launcher deleted"
	ForceDeleteLauncher Kind = "launcher force-deleted"
	EvictLauncher       Kind = "launcher evicted"
	CutNode             Kind = "node cut off"
	StopNode            Kind = "node stopped"
	PartNodes           Kind = "two nodes parted"
	BreakGPUs           Kind = "GPUs broken"
	KillManager         Kind = "manager killed"
	RestartAPIServer    Kind = "API server restarted"
	// RestartNodePlugin explains no disruption, since it must cause none.
	RestartNodePlugin Kind = "node plugin restarted"
)

// The kinds, by what they strike.
var (
	PodFaults     = []Kind{DeleteWorker, ForceDeleteWorker, EvictWorker, DeleteLauncher, ForceDeleteLauncher, EvictLauncher}
	NodeFaults    = []Kind{CutNode, StopNode, PartNodes, BreakGPUs}
	ProcessFaults = []Kind{KillManager, RestartAPIServer, RestartNodePlugin}
)

// Required are the kinds that must hit in even the shortest run.
var Required = slices.Concat([]Kind{CutNode, StopNode}, PodFaults, ProcessFaults)

// Fault is a fault that was injected.
type Fault struct {
	Kind Kind
	// Job and Attempt are what it was aimed at, and Node where, unless it was aimed at a process.
	Job     string
	Attempt int32
	Node    string
	// Began and Ended bound a node's fault, which hits whatever else is there too.
	Began, Ended time.Time
	// Outlasted is whether a later attempt ran while the node was still broken. Only such a cut shows
	// that the old ranks are ended in time.
	Outlasted bool
	// Replaced is whether another process took the place of the one that it was aimed at.
	Replaced bool
}

// Hit reports whether a fault is known to have had an effect. One may come too late to have any.
func (f Fault) Hit(jobs []History) bool {
	if slices.Contains(ProcessFaults, f.Kind) {
		return f.Replaced
	}
	return slices.ContainsFunc(jobs, func(h History) bool {
		return slices.ContainsFunc(h.failures(), func(failure v1alpha1.Failure) bool {
			if f.Kind == BreakGPUs {
				return failure.Reason == v1alpha1.ReasonWorkerRejected && failure.Node == f.Node
			}
			return h.Name == f.Job && failure.Attempt == f.Attempt && isDisruption(failure.Reason)
		})
	})
}

// aftermath is how long after a node's fault it may still end an attempt.
const aftermath = time.Minute

// explains reports whether a fault can have brought a disruption about.
func (f Fault) explains(job string, failure v1alpha1.Failure) bool {
	aimed := f.Job == job && f.Attempt == failure.Attempt
	// A status has whole seconds.
	meanwhile := failure.Time.Add(time.Second).After(f.Began) && failure.Time.Time.Before(f.Ended.Add(aftermath))
	return aimed || meanwhile && !f.Began.IsZero()
}
