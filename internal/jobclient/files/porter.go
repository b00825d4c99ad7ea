package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/jobclient"
	"mpigpu.dev/mpigpu/internal/plan"
	"mpigpu.dev/mpigpu/internal/resources"
)

// ErrNoWorkspace says that a job keeps no files.
var ErrNoWorkspace = errors.New("has no workspace, so its files end with its pods; submit it with --send, or give it spec.workspace")

// porter is a running pod that has a workspace mounted.
type porter struct {
	client *jobclient.Client
	target jobclient.Target
	pod    *corev1.Pod
	// borrowed says that the claim was not made for a job, and may hold anything.
	borrowed bool
	// guessesUser says that the job's user, being that of its image, may not be the porter's.
	guessesUser bool
}

func startPorter(ctx context.Context, c *jobclient.Client, t jobclient.Target) (*porter, error) {
	claim, err := claimOf(ctx, c, t)
	if err != nil {
		return nil, err
	}
	p := &porter{client: c, target: t, borrowed: !jobclient.MadeForJob(claim)}
	if security := t.Spec().SecurityContext; security == nil || security.RunAsUser == nil {
		p.guessesUser = !plan.WorkspaceOf(t.Object(), t.Spec().Workspace).Exported
	}
	// Few users may read their namespace's labels.
	if err = p.create(ctx, false); apierrors.IsForbidden(err) && strings.Contains(err.Error(), "PodSecurity") {
		err = p.create(ctx, true)
	}
	if err != nil {
		return nil, fmt.Errorf("creating a pod to reach the workspace: %w", err)
	}
	if err := awaitRunning(ctx, c, p.pod, claim); err != nil {
		p.dismiss(ctx)
		return nil, err
	}
	return p, nil
}

func claimOf(ctx context.Context, c *jobclient.Client, t jobclient.Target) (*corev1.PersistentVolumeClaim, error) {
	if t.Spec().Workspace == nil {
		return nil, fmt.Errorf("%s %w", t, ErrNoWorkspace)
	}
	status := t.State().Workspace
	if status == nil {
		return nil, fmt.Errorf("%s has not been given its workspace: %s", t, cmp.Or(t.State().Message, "the operator has not seen it"))
	}
	var claim corev1.PersistentVolumeClaim
	if err := c.Get(ctx, c.Key(status.ClaimName), &claim); apierrors.IsNotFound(err) || err == nil && claim.DeletionTimestamp != nil {
		return nil, fmt.Errorf("the workspace's claim %s does not exist, or is being deleted", status.ClaimName)
	} else if err != nil {
		return nil, fmt.Errorf("reading the workspace's claim: %w", err)
	}
	return &claim, nil
}

func (p *porter) create(ctx context.Context, restricted bool) (err error) {
	t := p.target
	// The manager's image is on the nodes of a cluster that has no registry, whatever its tag.
	agent := resources.AgentImage{Name: t.State().Workspace.AgentImage, PullPolicy: corev1.PullIfNotPresent}
	if p.pod, err = resources.Porter(t.Object(), t.Kind(), t.Spec(), resources.Inputs{Agent: agent, Restricted: restricted}); err != nil {
		return err
	}
	return p.client.Create(ctx, p.pod)
}

// dismiss deletes the pod. If that fails, it ends by itself, and goes with the job.
func (p *porter) dismiss(ctx context.Context) {
	_ = jobclient.Regardless(ctx, func(ctx context.Context) error { return p.client.Delete(ctx, p.pod) })
}

func (p *porter) session(dir string) *session {
	return &session{run: runIn(p.client, p.pod.Name, resources.RolePorter), progress: p.client.Progress, dir: dir, id: p.target.ID()}
}

// runIn runs commands, each after a prefix, in a container of the operator's image.
func runIn(c *jobclient.Client, pod, container string, prefix ...string) runner {
	const killed = 128 + 9
	return func(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
		var (
			stderr bytes.Buffer
			exit   exec.ExitError
		)
		argv := slices.Concat([]string{contract.AgentInImage, contract.CommandFiles}, prefix, args)
		err := c.Exec(ctx, pod, container, argv, remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: &stderr})
		switch {
		case err == nil || ctx.Err() != nil:
			return ctx.Err()
		case !errors.As(err, &exit):
			return fmt.Errorf("talking to the pod %s: %w", pod, err)
		case exit.ExitStatus() == killed:
			return fmt.Errorf("the pod %s was deleted, or had too little memory for so many files; try again, or have a job pack them into an archive", pod)
		default:
			return fmt.Errorf("in the workspace: %s", cmp.Or(strings.TrimSpace(strings.TrimPrefix(stderr.String(), contract.OwnLinePrefix)), err.Error()))
		}
	}
}
