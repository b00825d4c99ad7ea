package controllers

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/internal/keys"
	"mpigpu.dev/mpigpu/internal/plan"
	"mpigpu.dev/mpigpu/internal/resources"
)

// inputs gathers what a job's objects depend on.
func (r *reconciler) inputs(ctx context.Context, p *plan.Plan) (resources.Inputs, error) {
	in := resources.Inputs{Agent: r.agent, Queued: r.queue.Governs(p.Job), Meeting: r.hall.URL(client.ObjectKeyFromObject(p.Job), p.Names.Shared)}
	facts, err := r.facts.of(ctx, p.Job.Namespace)
	if err != nil {
		return in, err
	}
	in.Restricted, in.NVIDIARuntime, in.LimitRanges = facts.restricted, facts.nvidiaRuntime, facts.limitRanges

	nodes, err := r.listNodes(ctx)
	if err != nil {
		return in, err
	}
	in.Nodes = describe(nodes)
	in.ImageVolumes = !slices.ContainsFunc(p.Groups, r.knownAsNonRoot) && r.delivery.Mounts(nodes, facts.serverVersion)

	in.Keys, err = keys.Generate()
	return in, err
}

func (r *reconciler) knownAsNonRoot(group plan.Group) bool {
	_, known := r.nonRootImages.Get(group.Image)
	return known
}
