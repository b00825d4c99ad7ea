//go:build linux

package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"mpigpu.dev/mpigpu/hack/internal/cgroup"
	"mpigpu.dev/mpigpu/hack/internal/network"
	"mpigpu.dev/mpigpu/hack/internal/node"
	"mpigpu.dev/mpigpu/hack/internal/spec"
	"mpigpu.dev/mpigpu/hack/internal/supervise"
)

const releaseInterval = 100 * time.Millisecond

// nodes runs a cluster's nodes, and breaks and mends them.
type nodes struct {
	cluster *spec.Cluster
	group   *supervise.Group
	cgroups cgroup.Hierarchies

	// pids has the first process of each node that is running.
	pids map[string]int
	cuts []network.Cut

	throttles []network.Throttle
}

func (ns *nodes) do(ctx context.Context, r Request) error {
	n, err := ns.cluster.Node(r.Node)
	if err != nil {
		return err
	}
	switch r.Action {
	case StopNode:
		return ns.stop(ctx, n)
	case CutNode:
		return ns.cut(n, r.Other)
	case ThrottleNode:
		return ns.throttle(n, r.Other, r.Rate)
	case BreakGPUs:
		return os.WriteFile(ns.cluster.State().BrokenGPUs(n), nil, 0o600)
	case RestoreNode:
		return ns.restore(n)
	}
	return fmt.Errorf("there is no action %q", r.Action)
}

func (ns *nodes) start(n spec.Node) error {
	if _, running := ns.pids[n.Name()]; running {
		return nil
	}
	state := ns.cluster.State()
	if err := errors.Join(ns.cgroups.Create(state.NodeCgroup(n)), node.NewBootID(state, n)); err != nil {
		return err
	}
	pid, err := ns.group.Start(node.Process(state, n))
	if err != nil {
		return err
	}
	ns.pids[n.Name()] = pid
	return network.Connect(n, pid)
}

// stop leaves of a node only what is on its disk.
func (ns *nodes) stop(ctx context.Context, n spec.Node) error {
	pid, running := ns.pids[n.Name()]
	if !running {
		return nil
	}
	// The kernel closes the sockets of a process that it kills, which a machine without power cannot.
	if err := ns.cut(n, ""); err != nil {
		return err
	}
	if err := network.Disconnect(n); err != nil {
		return err
	}
	pods := ns.cluster.State().NodeCgroup(n)
	if err := ns.kill(ctx, pid, pods); err != nil {
		return err
	}
	delete(ns.pids, n.Name())
	return supervise.Await(ctx, func(context.Context) error { return ns.cgroups.Remove(pods) })
}

// kill ends a node's first process and with it all others, of which some must be released to die.
func (ns *nodes) kill(ctx context.Context, pid int, pods string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if err := ns.cgroups.Release(pods); err != nil {
			log.Printf("Releasing the processes of %s: %v", pods, err)
		}
	}, releaseInterval)
	return ns.group.Stop(pid)
}

func (ns *nodes) cut(n spec.Node, other string) error {
	if other == n.Name() {
		return errors.New("a node cannot be cut off from itself")
	}
	if _, err := ns.cluster.Node(other); other != "" && err != nil {
		return err
	}
	if cut := (network.Cut{Node: n.Name(), Other: other}); !slices.Contains(ns.cuts, cut) {
		ns.cuts = append(ns.cuts, cut)
	}
	return network.Partition(ns.cuts)
}

func (ns *nodes) restore(n spec.Node) error {
	ns.cuts = slices.DeleteFunc(ns.cuts, func(c network.Cut) bool { return c.Node == n.Name() || c.Other == n.Name() })
	if err := errors.Join(network.Partition(ns.cuts), ns.unthrottle(n), os.RemoveAll(ns.cluster.State().BrokenGPUs(n))); err != nil {
		return err
	}
	return ns.start(n)
}
