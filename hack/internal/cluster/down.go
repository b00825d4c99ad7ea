//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"mpigpu.dev/mpigpu/hack/internal/cgroup"
	"mpigpu.dev/mpigpu/hack/internal/spec"
	"mpigpu.dev/mpigpu/hack/internal/supervise"
)

const removeTimeout = time.Minute

// Down removes the cluster that belongs to dir, all but its logs, and what is left of broken ones.
func Down(ctx context.Context, dir string, out io.Writer) error {
	turn, err := takeTurn(ctx, out)
	if err != nil {
		return err
	}
	defer turn.Close()
	if _, err := tidy(ctx, spec.StateOf(dir), nil, out); err != nil {
		return err
	}
	fmt.Fprintln(out, "The cluster is down")
	return nil
}

// tidy removes the clusters that must go, and reports whether the command's own is still there.
func tidy(ctx context.Context, own spec.State, wanted *spec.Cluster, out io.Writer) (kept bool, err error) {
	all, err := observeAll()
	if err != nil {
		return false, err
	}
	for _, o := range all {
		switch reason := o.whyRemove(own, wanted); {
		case reason != "":
			fmt.Fprintf(out, "Removing the cluster of %s: %s\n", o.owner(), reason)
			if err := remove(ctx, o.state, o.cluster); err != nil {
				return false, fmt.Errorf("removing the cluster of %s: %w", o.owner(), err)
			}
		case o.state == own:
			kept = true
		default:
			fmt.Fprintf(out, "Leaving the cluster of %s running; 'cluster down --dir %q' stops it\n", o.owner(), o.owner())
		}
	}
	return kept, nil
}

// remove carries on after Ctrl-C. The cluster's mounts and links need no work: they were in its
// namespaces, which end with its processes. The description may be nil.
func remove(ctx context.Context, state spec.State, cluster *spec.Cluster) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), removeTimeout, errors.New("timed out"))
	defer cancel()

	cgroups, err := cgroup.Mounted()
	if err != nil {
		return err
	}
	if err := kill(ctx, state, func() error { return cgroups.Release(state.Cgroup()) }); err != nil {
		return err
	}
	if cluster != nil {
		if err := os.RemoveAll(cluster.Kubeconfig()); err != nil {
			return err
		}
	}
	// The state goes last, so that the next command finds what this one could not finish.
	return supervise.Await(ctx, func(context.Context) error {
		if err := errors.Join(cgroups.Release(state.Cgroup()), cgroups.Remove(state.Cgroup())); err != nil {
			return err
		}
		return os.RemoveAll(string(state))
	})
}
