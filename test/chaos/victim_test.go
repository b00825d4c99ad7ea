//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// smallJob is as many GPUs as can soon be had when a node is missing.
const smallJob = 4

type attempt struct {
	job    string
	number int32
}

// victim is a pod that a fault is aimed at.
type victim struct {
	attempt
	pod *corev1.Pod
	// nodes are those that the fault needs to itself.
	nodes []string
}

// claim waits until a strike has a victim.
func (in *injector) claim(ctx context.Context, s strike) (chosen victim, err error) {
	found := await(ctx, func() bool {
		var jobs []History
		if jobs, err = in.observer.withLedgers(in.observer.unfinished()); err != nil {
			return true
		}
		candidates := victims(s, jobs, in.observer.alive(), time.Now())
		if len(candidates) > 0 && (s.kind == CutNode || s.kind == StopNode) {
			// Without the manager nothing happens that could go wrong, and its death is a fault of its own.
			manager, err := in.cluster.manager(ctx)
			candidates = slices.DeleteFunc(candidates, func(v victim) bool { return err != nil || v.nodes[0] == manager.Spec.NodeName })
		}

		in.mu.Lock()
		defer in.mu.Unlock()
		candidates = slices.DeleteFunc(candidates, func(v victim) bool {
			return in.struck[v.attempt] != "" || slices.ContainsFunc(v.nodes, func(node string) bool { return in.busy[node] })
		})
		if len(candidates) == 0 {
			return false
		}
		chosen = pick(s.random, candidates)
		in.struck[chosen.attempt] = s.kind
		for _, node := range chosen.nodes {
			in.busy[node] = true
		}
		return true
	})
	if !found {
		err = context.Cause(ctx)
	}
	return chosen, err
}

// awaitExportInUse returns the node of a worker whose ranks are writing to an exported workspace.
func (in *injector) awaitExportInUse(ctx context.Context) (node string, err error) {
	found := await(ctx, func() bool {
		var jobs []History
		if jobs, err = in.observer.withLedgers(in.observer.unfinished()); err != nil {
			return true
		}
		jobs = slices.DeleteFunc(jobs, func(h History) bool { return h.Workspace != v1alpha1.WorkspaceExported })
		// The workers that could be deleted are those that are at work.
		workers := victims(strike{kind: DeleteWorker, running: true}, jobs, in.observer.alive(), time.Now())
		if len(workers) > 0 {
			node = workers[0].pod.Spec.NodeName
		}
		return node != ""
	})
	if !found {
		err = context.Cause(ctx)
	}
	return node, err
}

func (in *injector) release(v victim) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, node := range v.nodes {
		delete(in.busy, node)
	}
}

// victims returns all that a strike could be aimed at.
func victims(s strike, jobs []History, pods []*corev1.Pod, now time.Time) []victim {
	var found []victim
	for _, h := range jobs {
		a := attempt{h.Name, h.Last().Attempt}
		canRetryElsewhere := h.RetriesOnDisruption > 0 && h.Ranks() <= smallJob
		if s.running && !hasWorkAhead(h, now) || s.untilRetried && !canRetryElsewhere {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			return pod.Labels[v1alpha1.LabelJob] != a.job || pod.Labels[v1alpha1.LabelAttempt] != fmt.Sprint(a.number) ||
				pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil
		})
		for _, pod := range own {
			if nodes, ok := aim(s, pod, own); ok {
				found = append(found, victim{a, pod, nodes})
			}
		}
	}
	return found
}

// hasWorkAhead reports whether the ranks of a job's attempt have started, and are far from their end.
func hasWorkAhead(h History, now time.Time) bool {
	ledger := h.Ledger.Of(h.Last().Attempt)
	return ledger.Ranks(Start) == h.Ranks() && now.Sub(ledger[0].Time) < h.Work-time.Second
}

// aim reports whether a strike suits a pod of an attempt, and which nodes it would need.
func aim(s strike, pod *corev1.Pod, own []*corev1.Pod) (nodes []string, ok bool) {
	node, worker := pod.Spec.NodeName, isWorker(pod)
	apart := slices.IndexFunc(own, func(other *corev1.Pod) bool { return isWorker(other) && other.Spec.NodeName != node })
	switch s.kind {
	case DeleteWorker, EvictWorker:
		return nil, worker
	case DeleteLauncher, EvictLauncher:
		return nil, !worker
	// To force-delete is to vouch that the pod is dead, so its node must not be cut off meanwhile.
	case ForceDeleteWorker:
		return []string{node}, worker
	case ForceDeleteLauncher:
		return []string{node}, !worker
	case PartNodes:
		if apart < 0 {
			return nil, false
		}
		return []string{node, own[apart].Spec.NodeName}, true
	default:
		// Ranks that are all on one side of a cut finish, and leave nothing to fence. With the launcher
		// on the other side, the next attempt comes soonest.
		hasLauncher := slices.ContainsFunc(own, func(other *corev1.Pod) bool { return !isWorker(other) && other.Spec.NodeName == node })
		return []string{node}, !s.untilRetried || apart >= 0 && !hasLauncher
	}
}

func isWorker(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.LabelRole] == v1alpha1.RoleWorker }
