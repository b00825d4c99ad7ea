package jobclient

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
)

// fieldOwner replaces the program's name. Flux undoes the changes of any whose name starts with kubectl.
const fieldOwner = client.FieldOwner("mpigpu")

// Cancel ends a job or an array, and keeps its record.
func (c *Client) Cancel(ctx context.Context, t Target) error {
	return c.change(ctx, t, switches{Cancel: new(true)})
}

// Hold suspends a job or an array. A task then stays held when its array is released.
func (c *Client) Hold(ctx context.Context, t Target) error {
	return c.change(ctx, t, switches{Suspend: new(true)}, v1alpha1.AnnotationSuspendedByArray)
}

// Release lets it go on.
func (c *Client) Release(ctx context.Context, t Target) error {
	if _, incomplete := t.Object().GetAnnotations()[v1alpha1.AnnotationSending]; incomplete {
		return fmt.Errorf("%s does not have all its files: wait for the command that sends them, or if that was killed, cancel the job and submit it again", t)
	}
	return c.change(ctx, t, switches{Suspend: new(false)})
}

// switches are the fields of a spec that the plugin changes.
type switches struct {
	Suspend *bool `json:"suspend,omitempty"`
	Cancel  *bool `json:"cancel,omitempty"`
}

// change patches, because an update drops empty values, which the rules on the spec take for changes.
func (c *Client) change(ctx context.Context, t Target, spec switches, dropAnnotations ...string) error {
	type metadata struct {
		// UID keeps the patch from reaching a later job of the same name.
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	}
	patch := struct {
		Metadata metadata `json:"metadata"`
		Spec     switches `json:"spec"`
	}{metadata{t.Object().GetUID(), map[string]*string{}}, spec}
	for _, key := range dropAnnotations {
		patch.Metadata.Annotations[key] = nil
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Patch(ctx, t.Object(), client.RawPatch(types.MergePatchType, body), fieldOwner)
}
