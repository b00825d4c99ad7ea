package controllers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/lifecycle"
	"mpigpu.dev/mpigpu/internal/ordering"
	"mpigpu.dev/mpigpu/internal/plan"
	"mpigpu.dev/mpigpu/internal/resources"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=create;get

// prerequisites judges the dependencies of a job or an array. If it lacks a workspace, that is
// provided first. account is the service account that its pods have.
func (a access) prerequisites(ctx context.Context, party ordering.Party, account string, lacking *plan.Workspace) (lifecycle.Prerequisites, error) {
	var seen lifecycle.Prerequisites
	if lacking != nil && lacking.Own {
		seen.ClaimRefusal = refusal(createOnce(ctx, a, resources.Claim(party.Object, lacking)))
	}
	if lacking != nil && seen.ClaimRefusal == nil {
		// A client makes a pod to reach the files, and can read neither the settings nor the account.
		secrets, err := a.defaultPullSecrets(ctx, party.Object.GetNamespace(), account)
		if err != nil {
			return seen, err
		}
		seen.Workspace = &v1alpha1.WorkspaceStatus{ClaimName: lacking.ClaimName, AgentImage: a.agent.Name, AgentPullSecrets: secrets}
	}
	c := a.catalog(ctx, party.Object.GetNamespace())
	seen.After = ordering.Judge(party, c)
	return seen, c.err
}

// createOnce creates an object, or replaces it with the one that is there already. A quota that
// the object itself has filled would refuse it before the API server notices that it exists.
func createOnce[T any, P objectOf[T]](ctx context.Context, a access, object P) error {
	err := a.client.Create(ctx, object)
	if existing := P(new(T)); err != nil && a.live.Get(ctx, client.ObjectKeyFromObject(object), existing) == nil {
		*object = *existing
		return nil
	}
	return err
}
