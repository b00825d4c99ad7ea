package jobclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

const (
	// requestPatience bounds a request that Ctrl-C must not cut short, and claimPatience the wait
	// for the operator to make a dependency's claim.
	requestPatience = 30 * time.Second
	claimPatience   = 10 * time.Second
)

// Submit creates the job or the array. If fill is not nil, the work starts only once that has
// filled the workspace, and nothing is left if it fails.
func (c *Client) Submit(ctx context.Context, s *Submission, fill func(context.Context) error) error {
	if lack := c.storageLack(ctx, s.Spec().Workspace); lack != "" && fill != nil {
		return errors.New(lack)
	} else if lack != "" {
		c.Progress.Note("warning: " + lack)
	}
	held, object := s.Held(), s.Object()
	if fill != nil {
		*s.suspend() = true
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{v1alpha1.AnnotationSending: "true"}))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// Were it cut short, there might be a job that nobody knows of.
	if err := Regardless(ctx, func(ctx context.Context) error { return c.Create(ctx, object) }); err != nil {
		return err
	}
	if s.sharesWith != nil {
		if err := c.coOwnClaim(ctx, s); err != nil {
			c.Progress.Note(fmt.Sprintf("warning: the job's files may be deleted together with %s: %v", s.sharesWith, err))
		}
	}
	if fill == nil {
		return nil
	}

	err := c.awaitWorkspace(ctx, s.Target)
	if err == nil {
		err = fill(ctx)
	}
	if err == nil {
		err = c.change(ctx, s.Target, switches{Suspend: &held}, v1alpha1.AnnotationSending)
	}
	if err != nil {
		c.withdraw(ctx, s.Target)
	}
	return err
}

// Regardless makes a request that an interrupted command still has to make.
func Regardless(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestPatience)
	defer cancel()
	return request(ctx)
}

func (c *Client) awaitWorkspace(ctx context.Context, t Target) error {
	defer c.Progress.Status("")
	slow := time.AfterFunc(claimPatience, func() {
		c.Progress.Status("Waiting for the operator to make the workspace. Is it running?")
	})
	defer slow.Stop()
	err := c.Await(ctx, t.Object(), func() bool {
		state := t.State()
		return state.Workspace != nil || state.Phase.Finished() || state.Reason == v1alpha1.ReasonQuotaExceeded || state.Reason == v1alpha1.ReasonCreateRefused
	})
	if state := t.State(); err == nil && (state.Workspace == nil || state.Phase.Finished()) {
		return fmt.Errorf("the job cannot be given its files (%s): %s", state.Reason, state.Message)
	}
	return err
}

func (c *Client) withdraw(ctx context.Context, t Target) {
	err := Regardless(ctx, func(ctx context.Context) error {
		return c.Delete(ctx, t.Object(), client.Preconditions{UID: new(t.Object().GetUID())})
	})
	if client.IgnoreNotFound(err) != nil {
		c.Progress.Note(fmt.Sprintf("The files were not all sent, so %s stays held. Cancel it.", t))
	} else {
		c.Progress.Note("The files were not all sent, so the job is withdrawn.")
	}
}
