package worker

import (
	"fmt"
	"os"

	"mpigpu.dev/mpigpu/internal/agent/batchenv"
	"mpigpu.dev/mpigpu/internal/agent/files/home"
	"mpigpu.dev/mpigpu/internal/agent/probe"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
)

// batchEnvironment adds the variables of a batch job or an array's task, and writes the file that one of them names.
func (w *worker) batchEnvironment(env []string) ([]string, error) {
	if w.plan.Batch == nil && w.plan.Task == nil {
		return env, nil
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if err := batchenv.WriteNodeFile(w.Dir, w.plan); err != nil {
		return nil, fmt.Errorf("writing the node file: %w", err)
	}
	self := batchenv.Worker{Dir: w.Dir, Index: w.Index, Folder: folder, Temp: environ.Get(env, "TMPDIR"), GPUs: probe.GPUs(env, w.plan.GPUsOf(w.Index).Count)}
	return environ.WithDefaults(env, batchenv.OfWorker(w.plan, self)...), nil
}

// keptEnvironment gives a batch script the HOME, SCRATCH and WORK that all workers share and that
// outlast the job, as they do under Slurm. The job's own variables and mounts win.
func (w *worker) keptEnvironment(env []string) ([]string, error) {
	if w.plan.Workspace == nil || !w.plan.Workspace.Kept {
		return env, nil
	}
	storage, kept := w.files.storage, w.Dir.Kept
	for _, folder := range contract.KeptFolders() {
		if err := os.MkdirAll(w.Dir.InRecords(folder), 0o777); err != nil {
			return nil, unfitError{contract.NoWorkspace, fmt.Errorf(
				"the folders for $HOME, $SCRATCH and $WORK cannot be made at the top of the workspace: %w; set workspace.subPath to a folder that the job's user can write", err)}
		}
	}
	scratch := kept(contract.KeptScratch)
	if storage.SharedScratch {
		scratch = contract.SharedScratchPath
	}
	env = environ.WithDefaults(env, environ.Var{Name: "SCRATCH", Value: scratch}, environ.Var{Name: "WORK", Value: kept(contract.KeptWork)})

	h := home.Home{Kept: kept(contract.KeptHome), Image: environ.Get(env, "HOME"), Links: w.Dir.ImageHome(), Mounts: storage.Mounts}
	if storage.SetsHome || h.IsMounted() {
		return env, nil
	}
	if err := h.Link(); err != nil {
		return nil, unfitError{contract.NoWorkspace, fmt.Errorf("the image's files in %s cannot be linked into $HOME: %w", h.Image, err)}
	}
	return environ.With(env, "HOME", h.Kept), nil
}
