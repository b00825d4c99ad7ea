package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/jobclient"
	"mpigpu.dev/mpigpu/internal/resources"
	"mpigpu.dev/mpigpu/internal/transfer"
	"mpigpu.dev/mpigpu/internal/transfer/ledger"
)

// Send brings the changes that were made in the folder to the workspace of a job or an array, which has
// not started. It loses nothing that another job has written, and that has not been fetched.
func (f *Folder) Send(ctx context.Context, c *jobclient.Client, t jobclient.Target) error {
	folder, err := lockFolder(ctx, f.dir, c.Progress)
	if err != nil {
		return fmt.Errorf("sending %s: %w", f.dir, err)
	}
	defer folder.unlock()
	private := slices.ContainsFunc(slices.Collect(maps.Values(f.entries)), transfer.Entry.Private)
	p, err := startPorterFor(ctx, c, t, resources.PorterTask{Sends: true, PrivateFiles: private}, folder)
	if err != nil {
		return fmt.Errorf("sending %s: %w", f.dir, err)
	}
	defer p.dismiss(ctx)
	sharers, err := c.SharersOf(ctx, t)
	if err == nil {
		err = p.session(f.dir, folder.id).send(ctx, f.entries, sendOptions{
			share: p.pod.GuessesUser, inUse: len(sharers.Running) > 0, borrowed: p.borrowed, unfinished: sharers.Unfinished,
		})
	}
	if err != nil {
		return jobclient.TransferError{Err: fmt.Errorf("sending %s: %w", f.dir, err)}
	}
	return nil
}

type sendOptions struct {
	// share lets the workspace's other users write to the files that are not private.
	share bool
	// inUse says that another job is running in the workspace, and may have files open.
	inUse bool
	// borrowed says that the claim is a site's lasting storage, where results stay until somebody deletes them there.
	borrowed bool
	// unfinished are the other jobs and arrays that may yet read the workspace.
	unfinished []jobclient.Target
}

// sendPlan is what a send does with each path.
type sendPlan struct {
	displacing, replacing, removing []transfer.Change
	// stale and removedThere are the paths that are not sent, and undeleted those that are not removed.
	stale, removedThere, undeleted []string
	additions                      ledger.Ledger
}

func (p *sendPlan) addFiles(here, there transfer.Manifest, past ledger.Ledger, options sendOptions) {
	for _, c := range transfer.Diff(nil, here) {
		c.Was = there[c.Path]
		switch v := versionsOf(c.Path, c.Entry, c.Was, past); v.sending(options.inUse) {
		case present:
			if v.written() {
				p.additions.Seen.Put(v.there)
			} else {
				p.additions.Seen.Put(v.here)
			}
		case replacing:
			p.replacing = append(p.replacing, c)
		case displacing:
			p.displacing = append(p.displacing, c)
		case stale:
			p.stale = append(p.stale, c.Path)
		case removedThere:
			p.removedThere = append(p.removedThere, c.Path)
		}
	}
}

// addDeletions is given the workspace's versions of what the user has deleted.
func (p *sendPlan) addDeletions(there transfer.Manifest, past ledger.Ledger, options sendOptions) {
	for _, c := range transfer.Diff(there, nil) {
		switch v := versionsOf(c.Path, transfer.Entry{}, c.Was, past); {
		case v.written() && (options.borrowed || isForbidden(c.Was)): // What is forbidden was never fetched.
		case v.deleting(options.inUse):
			p.removing = append(p.removing, c)
		case c.Was.Kind != transfer.Folder:
			p.undeleted = append(p.undeleted, c.Path)
		}
	}
}

// superseded returns the files whose present content the workspace will no longer have under their names.
func (p *sendPlan) superseded() (paths []string) {
	for _, c := range slices.Concat(p.displacing, p.replacing, p.removing) {
		if c.Was.Kind != transfer.Nothing && c.Was.Kind != transfer.Folder && !c.Same(c.Was) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (s *session) send(ctx context.Context, here transfer.Manifest, options sendOptions) error {
	there, past, err := s.list(ctx, here)
	if isFatal(err) { // What could not be read will be refused.
		return err
	}
	deleted, err := s.listDeleted(ctx, here, past.Seen)
	if err != nil {
		return err
	}
	plan := sendPlan{additions: ledger.New()}
	plan.addFiles(here, there, past, options)
	plan.addDeletions(deleted, past, options)
	if err := s.note(ctx, plan.additions); err != nil {
		return err
	}

	// This comes before the upload, because one that is interrupted has changed some of the files too.
	if others := options.unfinished; len(others) > 0 {
		who := others[0].String()
		if len(others) > 1 {
			who += fmt.Sprintf(" and %d more", len(others)-1)
		}
		tell(s.progress, "warning: the unfinished "+who+" will no longer find the earlier versions of these files, "+
			"because all jobs from one folder have one workspace", plan.superseded())
	}

	suffix := ".before-" + s.id
	modes := []string{flag(contract.PorterShare, options.share), flag(contract.PorterExecutable, runtime.GOOS == "windows")}
	skipped := transfer.Manifest{}
	// What is displaced may stand where a folder has to be made. Removals make room on the disk.
	for _, step := range []struct {
		changes []transfer.Change
		flags   []string
	}{
		{plan.displacing, append(modes, flag(contract.PorterDisplace, suffix))},
		{slices.Concat(plan.removing, plan.replacing), modes},
	} {
		changedMeanwhile, err := s.upload(ctx, step.changes, step.flags)
		if err != nil {
			return err
		}
		maps.Copy(skipped, changedMeanwhile)
	}

	done := func(changes []transfer.Change) (paths []string) {
		for _, c := range changes {
			if skipped[c.Path].Kind == transfer.Nothing && (c.Kind != transfer.Nothing || c.Was.Kind != transfer.Folder) {
				paths = append(paths, c.Path)
			}
		}
		return paths
	}
	tell(s.progress, "A job has changed these files in the workspace, so your older copies are not sent", slices.AppendSeq(plan.stale, maps.Keys(skipped)))
	tell(s.progress, "A job has removed these files from the workspace since you fetched them, so they are not sent", plan.removedThere)
	tell(s.progress, "The workspace had other versions of these, which are kept there as NAME"+suffix, done(plan.displacing))
	tell(s.progress, "You have deleted these files, so they are removed from the workspace too", done(plan.removing))
	tell(s.progress, "You have deleted these files, but they stay in the workspace, because a job has written them again or is still running", plan.undeleted)
	return nil
}

// listDeleted returns what the workspace has at the paths that the folder once had, and now lacks.
// A path that is merely no longer sent, because of the ignore file, does not count.
func (s *session) listDeleted(ctx context.Context, here, seen transfer.Manifest) (transfer.Manifest, error) {
	deleted, wanted := map[string]bool{}, transfer.Manifest{}
	for name := range seen {
		if here[name].Kind != transfer.Nothing {
			continue
		}
		if _, err := os.Lstat(filepath.Join(s.dir, filepath.FromSlash(name))); errors.Is(err, fs.ErrNotExist) {
			deleted[name] = true
			for ; name != path.Dir(name); name = path.Dir(name) {
				wanted.Put(transfer.Entry{Path: name, Kind: transfer.Folder}) // Only the path counts.
			}
		}
	}
	if len(deleted) == 0 {
		return transfer.Manifest{}, nil
	}
	there, _, err := s.list(ctx, wanted)
	if isFatal(err) { // What could not be read stays.
		return nil, err
	}
	maps.DeleteFunc(there, func(name string, _ transfer.Entry) bool { return !deleted[name] })
	return there, nil
}

// upload returns what was left as it is, because a job had changed it since the workspace was listed.
func (s *session) upload(ctx context.Context, changes []transfer.Change, flags []string) (changedMeanwhile transfer.Manifest, err error) {
	if len(changes) == 0 {
		return transfer.Manifest{}, nil
	}
	tree, err := transfer.Open(s.dir)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	defer s.progress.Status("")
	tree.Progress = counter(s.progress, "Sending "+s.dir, transfer.Bytes(changes))
	err = s.call(ctx, append(s.command(contract.PorterUnpack), flags...), func(w io.Writer) error {
		return tree.Send(w, changes)
	}, func(r *bufio.Reader) (err error) {
		changedMeanwhile, err = transfer.ReadManifest(r)
		return err
	})
	return changedMeanwhile, err
}
