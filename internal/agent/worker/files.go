package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	gossh "golang.org/x/crypto/ssh"

	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/outfile"
	"mpigpu.dev/mpigpu/internal/agent/scratch"
	"mpigpu.dev/mpigpu/internal/agent/shim"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
	"mpigpu.dev/mpigpu/internal/agent/workspace"
	"mpigpu.dev/mpigpu/internal/contract"
)

// files are a worker's workspace, scratch and output files, as far as its job has them.
type files struct {
	copy    *workspace.Copy
	scratch scratch.Scratch
	output  outfile.Files
	// progress grows while files are being copied.
	progress atomic.Int64
	// used says that a session has run, and so may have written files.
	used atomic.Bool
	// kept says that scratch has results which are nowhere else.
	kept atomic.Bool
}

func (w *worker) openCopy(ctx context.Context) (err error) {
	w.files.copy, err = workspace.Open(ctx, workspace.Options{
		Path: w.plan.Workspace.Path, Worker: w.Index, Progress: w.noteProgress,
		DialFirst: func(ctx context.Context) (*gossh.Client, error) {
			return shim.Connect(ctx, w.Dir, contract.Hostname(0))
		},
	})
	return err
}

// noteProgress keeps startTimeout from ending a copy that goes on.
func (w *worker) noteProgress(int64) {
	w.files.progress.Add(1)
	if !w.attached.Load() {
		w.silence.Reset(w.plan.StartTimeout)
	}
}

// getReady does all that comes before Attach, once the workspace has its files.
func (w *worker) getReady(ctx context.Context, unfit error) {
	defer close(w.ready)
	if unfit == nil {
		unfit = w.arrangeFiles(ctx)
	}
	if unfit != nil {
		w.prepared.unfit = unfit
		return
	}
	w.preparing.Store(true)
	defer w.preparing.Store(false)
	w.prepare(ctx)
}

// arrangeFiles returns an unfitError.
func (w *worker) arrangeFiles(ctx context.Context) error {
	if err := enter(w.plan.Workspace); err != nil {
		return unfitError{contract.NoWorkspace, fmt.Errorf("the working directory cannot be made: %w", err)}
	}
	if w.Index == 0 {
		if err := w.files.output.OpenOnWorker(w.plan); err != nil {
			return unfitError{contract.NoOutput, err}
		}
	}
	if w.plan.Scratch == nil {
		return nil
	}
	home, err := os.Getwd()
	if w.plan.Workspace != nil && strings.HasPrefix(home+"/", w.plan.Scratch.Path+"/") {
		home = w.plan.Workspace.Path // The job works in scratch itself.
	}
	w.files.scratch = scratch.Scratch{Scratch: *w.plan.Scratch, Home: home, Progress: w.noteProgress}
	if err == nil {
		err = w.files.scratch.In(ctx)
	}
	if err != nil {
		return unfitError{contract.NotStagedIn, err}
	}
	return nil
}

// enter goes to a working directory inside the workspace, and makes it if need be.
func enter(w *contract.Workspace) error {
	if w == nil {
		return nil
	}
	if _, inside := w.Locate("."); !inside {
		return nil
	}
	if err := os.MkdirAll(w.WorkingDir, 0o777); err != nil {
		return err
	}
	return os.Chdir(w.WorkingDir)
}

// call is the worker's end of an ssh.Call.
type call func(peer ssh.Peer, notice func(string)) error

// fileCall returns what serves a command about files, or nil if this job has no such command.
func (w *worker) fileCall(ctx context.Context, command string) call {
	f := &w.files
	switch copies, stagesOut := w.plan.Exports(), w.plan.StagesOut(); {
	case copies && command == control.FillCommand:
		return func(launcher ssh.Peer, _ func(string)) error {
			var unfit error
			if err := f.copy.Fill(ctx, launcher.In); err != nil {
				unfit = unfitError{contract.NoWorkspace, fmt.Errorf("the workspace could not be copied: %w", err)}
			}
			w.getReady(context.WithoutCancel(ctx), unfit)
			return nil // Attach tells.
		}
	case copies && command == control.PullCommand:
		return f.copy.ServePull
	case copies && command == control.PushCommand:
		return f.copy.ServePush
	case copies && command == control.CollectCommand:
		return f.collect
	case copies && (command == control.GatherCommand || command == control.SalvageCommand):
		return func(launcher ssh.Peer, notice func(string)) error {
			return f.copy.Offer(ctx, launcher.Out, command == control.SalvageCommand, notice)
		}
	case stagesOut && command == control.StageOutCommand:
		return func(launcher ssh.Peer, notice func(string)) error {
			_ = json.NewEncoder(launcher.Out).Encode(f.scratch.Missing()) // Strings always encode.
			return f.scratch.Out(ctx, workspace.Merging(contract.Hostname(w.Index), notice))
		}
	case stagesOut && command == control.RescueCommand:
		return func(launcher ssh.Peer, _ func(string)) error { return f.scratch.Rescue(launcher.Out) }
	default:
		return nil
	}
}

func (f *files) collect(_ ssh.Peer, notice func(string)) error {
	if !f.used.Load() {
		return nil
	}
	notices, err := f.copy.Push()
	for _, text := range notices {
		notice(text)
	}
	return err
}

// borrowFiles gives a session worker-0's files, and returns the way to give back what it has written.
func (w *worker) borrowFiles(log io.Writer) (giveBack func(), err error) {
	if !w.plan.Syncs() || w.Index == 0 {
		return func() {}, nil
	}
	if err := w.files.copy.Pull(); err != nil {
		return nil, fmt.Errorf("getting the workspace's files from %s: %w", contract.Hostname(0), err)
	}
	w.files.used.Store(true)
	return func() {
		notices, err := w.files.copy.Push()
		for _, notice := range workspace.Outcome(w.Index, notices, err) {
			fmt.Fprintf(log, "mpigpu: %s\n", notice)
		}
	}, nil
}
