package jobclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/plan"
)

// Submission is a converted job or array on its way to a cluster.
type Submission struct {
	Target

	// Singleton has it wait for its user's unfinished jobs of the same name.
	Singleton bool
	// Sends says that its folder is sent with it.
	Sends bool
	// sharesWith is the dependency whose workspace it uses, if any.
	sharesWith *Target
}

// Sign makes it one run of its script, by this user from this folder: it gets a name of its own,
// the user's label, and in a claim that the whole site shares, a place for that folder.
func (s *Submission) Sign(namespace, user, folder string) {
	object, spec := s.Object(), s.Spec()
	if spec.Batch != nil {
		spec.Batch.JobName = cmp.Or(spec.Batch.JobName, object.GetName())
	}
	object.SetNamespace(namespace)
	object.SetGenerateName(object.GetName() + "-")
	object.SetName("")
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{v1alpha1.LabelUser: user}))
	sum := sha256.Sum256([]byte(folder))
	place := fmt.Sprintf("%s-%x", cmp.Or(LabelText(filepath.Base(folder)), "folder"), sum[:4])
	if s.Sends {
		s.setFolder(place)
	}
	if w := spec.Workspace; w != nil && w.ClaimName != "" {
		w.SubPath = path.Join(cmp.Or(w.SubPath, user), place)
	}
}

func (t Target) folder() string { return t.Object().GetAnnotations()[v1alpha1.AnnotationFolder] }

func (t Target) setFolder(folder string) {
	t.Object().SetAnnotations(labels.Merge(t.Object().GetAnnotations(), labels.Set{v1alpha1.AnnotationFolder: folder}))
}

var notInLabels = regexp.MustCompile(`[^-_.A-Za-z0-9]+`)

// LabelText makes a name, such as a user's, fit for a label's value and for a file's name.
func LabelText(name string) string {
	name = strings.Trim(notInLabels.ReplaceAllString(name, "_"), "-_.")
	return strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength)], "-_.")
}

// Resolve settles what it waits for, and whose files it sees.
func (c *Client) Resolve(ctx context.Context, s *Submission) error {
	if len(s.Spec().After) == 0 && !s.Singleton {
		return nil
	}
	all, err := c.Targets(ctx, client.InNamespace(c.Namespace))
	if err != nil {
		return err
	}
	return s.resolve(all, func(text string) { c.Progress.Note("note: " + text) })
}

func (s *Submission) resolve(all []Target, note func(string)) error {
	spec := s.Spec()
	var earlier []Target
	for i := range spec.After {
		after := &spec.After[i]
		whole, index, err := pickWhole(all, after.Name, s.Object().GetNamespace())
		switch unknown := errors.As(err, new(*UnknownJobError)); {
		case unknown && !idForm.MatchString(after.Name): // No later job can be given an ID, but one can a name.
			note(fmt.Sprintf("no job is called %s yet. This one waits until a manifest makes one, as those that are submitted get a suffix", after.Name))
			continue
		case err != nil:
			return fmt.Errorf("the dependency: %w", err)
		case index != "":
			after.Name = whole.ID() + "_" + index
		case after.Name != whole.Object().GetName():
			after.Name = whole.ID()
		}
		earlier = append(earlier, whole)
	}
	if s.Singleton {
		namesakes := filter(all, func(t Target) bool {
			return !t.IsTask() && !t.State().Phase.Finished() && t.User() == s.User() && t.GivenName() == s.GivenName()
		})
		if err := s.waitFor(namesakes); err != nil {
			return err
		}
		earlier = append(earlier, namesakes...)
	}
	s.share(earlier, note)
	return nil
}

func (s *Submission) waitFor(namesakes []Target) error {
	spec := s.Spec()
	if spec.AfterPolicy == v1alpha1.AfterAny {
		switch {
		case len(namesakes) == 0: // singleton is met, and one is enough.
			spec.After, spec.AfterPolicy = nil, ""
		case len(namesakes) > 1:
			return fmt.Errorf("singleton stands for %d jobs, so ? cannot join it to other dependencies; use a comma", len(namesakes))
		}
	}
	for _, t := range namesakes {
		spec.After = append(spec.After, v1alpha1.Dependency{Kind: t.Kind(), Name: t.ID(), Outcome: v1alpha1.OutcomeFinished})
	}
	return nil
}

// share gives it the workspace of the first earlier job that it could have had for its own directory
// under Slurm. One that was sent another folder is not such: it may yet need the files that this would replace.
func (s *Submission) share(earlier []Target, note func(string)) {
	own := s.Spec().Workspace
	if own == nil {
		return
	}
	for _, t := range earlier {
		theirs := plan.WorkspaceOf(t.Object(), t.Spec().Workspace)
		switch {
		case theirs == nil:
		case s.sharesWith != nil:
			if theirs.ClaimName != own.ClaimName || theirs.SubPath != own.SubPath {
				note(fmt.Sprintf("the job shares the workspace of %s, and does not see the files of %s", s.sharesWith, t))
			}
		case own.ClaimName != "" && own.ClaimName != theirs.ClaimName:
			note(fmt.Sprintf("the job works in the claim %s, and does not see the files of %s", own.ClaimName, t))
		case s.Sends && t.folder() != "" && t.folder() != s.folder():
			note(fmt.Sprintf("%s was sent another folder, so the job does not see its files; to see them, send the same folder or none", t))
		default:
			s.sharesWith = &t
			*own = v1alpha1.Workspace{ClaimName: theirs.ClaimName, SubPath: theirs.SubPath, Mode: v1alpha1.WorkspaceShared, MountPath: own.MountPath}
			if theirs.Exported {
				own.Mode = v1alpha1.WorkspaceCopied
			}
			if t.folder() != "" {
				s.setFolder(t.folder())
			}
		}
	}
}
