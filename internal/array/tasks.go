package array

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/lifecycle"
	"mpigpu.dev/mpigpu/internal/ordering"
	"mpigpu.dev/mpigpu/internal/plan"
)

// defaultParallelism keeps a large array from flooding the cluster with pods.
const defaultParallelism = 100

// stemLength leaves room in a label's 63 characters for "-<ID>-<index>".
const stemLength = 45

// TaskName is the name of a task's job. It holds the array's ID, so a job that has it already is ours.
func TaskName(a *v1alpha1.MPIGPUJobArray, index int) string {
	return fmt.Sprintf("%s-%d-%d", strings.TrimRight(a.Name[:min(len(a.Name), stemLength)], ".-"), plan.IDOf(a), index)
}

// indexOf goes by a task's name, which nobody can change.
func indexOf(task *v1alpha1.MPIGPUJob) int {
	index, _ := strconv.Atoi(task.Name[strings.LastIndexByte(task.Name, '-')+1:])
	return index
}

// IsTask reports whether a job is one of the array's tasks, and not a copy of one or another array's.
func IsTask(a *v1alpha1.MPIGPUJobArray, job *v1alpha1.MPIGPUJob) bool {
	return job.Name == TaskName(a, indexOf(job))
}

// ledger is an array's indexes, by what its status says of them.
type ledger struct{ all, succeeded, failed Indexes }

func ledgerOf(a *v1alpha1.MPIGPUJobArray) (ledger, error) {
	all, err := ParseIndexes(a.Spec.Indexes)
	// Only the empty lists do not parse, as we wrote them.
	succeeded, _ := ParseIndexes(a.Status.SucceededIndexes)
	failed, _ := ParseIndexes(a.Status.FailedIndexes)
	return ledger{all, succeeded, failed}, err
}

// open are the indexes that have no outcome yet.
func (l ledger) open() Indexes { return l.all.Without(l.succeeded).Without(l.failed) }

func parallelism(a *v1alpha1.MPIGPUJobArray) int {
	return int(ptr.Deref(a.Spec.Parallelism, defaultParallelism))
}

// Due returns the tasks to create now, lowest first. A task keeps its place until the status has
// its outcome, so given the array's latest version, none is due twice however stale tasks may be.
func Due(a *v1alpha1.MPIGPUJobArray, tasks []*v1alpha1.MPIGPUJob) []contract.Task {
	l, err := ledgerOf(a)
	if err != nil || a.Status.Phase.Finished() || a.Spec.Suspend || a.Spec.Cancel || !Prepared(a) || lifecycle.AwaitsFiles(a) {
		return nil
	}
	open := l.open()
	lacking := open.Without(indexesOf(tasks))
	room := parallelism(a) - (open.Len() - lacking.Len())
	place := l.place(a, 0)
	var due []contract.Task
	for place.Index = range lacking.All() {
		if len(due) >= room {
			break
		}
		due = append(due, place)
	}
	return due
}

func (l ledger) place(a *v1alpha1.MPIGPUJobArray, index int) contract.Task {
	return contract.Task{ArrayID: plan.IDOf(a), Index: index, Min: l.all.Min(), Max: l.all.Max(), Count: l.all.Len()}
}

// ToCome describes a task that has no job, and reports whether it is yet to get one.
func ToCome(a *v1alpha1.MPIGPUJobArray, index int) (contract.Task, bool) {
	l, _ := ledgerOf(a) // An invalid array has no index.
	if !l.open().Has(index) {
		return contract.Task{}, false
	}
	return l.place(a, index), true
}

// Prepared reports whether the array's status has all its prerequisites.
func Prepared(a *v1alpha1.MPIGPUJobArray) bool {
	spec := &a.Spec.Template.Spec
	return (spec.Workspace == nil || a.Status.Workspace != nil) && ordering.Met(spec, a.Status.After)
}

// ProgressOf says how far a task has come, or reports that the array has no such index. Its job
// is nil if there is none, yet or any more.
func ProgressOf(a *v1alpha1.MPIGPUJobArray, index int, job *v1alpha1.MPIGPUJob) (ordering.Progress, bool) {
	l, _ := ledgerOf(a) // An invalid array has no index.
	var p ordering.Progress
	if job != nil {
		p = ordering.OfJob(job).Progress
	}
	// The outcome is the array's to tell: it alone remembers it.
	switch {
	case l.succeeded.Has(index):
		p.Phase = v1alpha1.PhaseSucceeded
	case l.failed.Has(index) && p.Phase != v1alpha1.PhaseFailed:
		p = ordering.Progress{Phase: v1alpha1.PhaseFailed, Started: p.Started || job == nil && a.Status.StartTime != nil}
	case !l.failed.Has(index):
		p.Phase = v1alpha1.PhasePending
	}
	return p, l.all.Has(index)
}

func indexesOf(tasks []*v1alpha1.MPIGPUJob) Indexes {
	indexes := make([]int, len(tasks))
	for i, task := range tasks {
		indexes[i] = indexOf(task)
	}
	return NewIndexes(indexes...)
}

// over reports whether a task will come no further.
func over(task *v1alpha1.MPIGPUJob) bool {
	return task.Status.Phase.Finished() || task.DeletionTimestamp != nil
}

// IsOpen reports whether a task's array may still have something to do with it.
func IsOpen(task *v1alpha1.MPIGPUJob) bool {
	return !over(task) || slices.Contains(task.Finalizers, v1alpha1.FinalizerTask)
}
