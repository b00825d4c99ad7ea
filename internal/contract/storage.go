package contract

import (
	"fmt"
	"path"
	"strings"
)

const (
	// WorkspaceInLauncher is where a pod of the operator's image mounts a workspace's claim.
	WorkspaceInLauncher = "/workspace"
	// WorkspaceRecords is the folder, at the top of a workspace, for the records of what was sent
	// into it, for the jobs' logs, and for WorkspaceKept.
	WorkspaceRecords = ".mpigpu"
	// WorkspaceKept holds the folders KeptHome, KeptScratch and KeptWork, which a batch script
	// knows as $HOME, $SCRATCH and $WORK.
	WorkspaceKept                   = WorkspaceRecords + "/kept"
	KeptHome, KeptScratch, KeptWork = "home", "scratch", "work"
	// RescueInLauncher is where the launcher's pod keeps what could not be saved, in a folder for
	// each worker.
	RescueInLauncher = "/rescue"
	// KeeperContainer is the container of the launcher's pod that runs on while there is any.
	KeeperContainer = "keeper"
	// CommandKeep is the agent's subcommand in that container.
	CommandKeep = "keep"
)

// StoredLog is the path, in the workspace, of the whole log of one attempt of a job.
func StoredLog(jobID int64, attempt int) string {
	return fmt.Sprintf("%s/logs/%d/attempt-%d.log", WorkspaceRecords, jobID, attempt)
}

// Beside returns the path of a volume that is mounted beside the Dir, as these are beside PodDir.
func (d Dir) Beside(volume string) string { return d.join("..", volume) }

// Workspace is the directory that all workers see.
type Workspace struct {
	// Path is where the workers have it.
	Path string `json:"path"`
	// Exported says that only the launcher has the claim, and serves it to the workers.
	Exported bool `json:"exported,omitempty"`
	// WorkingDir is the workers' working directory, which need not be in the workspace.
	WorkingDir string `json:"workingDir,omitempty"`
}

// Locate returns the path in the workspace of a file that a worker knows by this name.
func (w Workspace) Locate(name string) (relative string, inside bool) {
	if !path.IsAbs(name) {
		name = path.Join(w.WorkingDir, name)
	}
	if name = path.Clean(name); name == w.Path {
		return ".", true
	}
	return strings.CutPrefix(name, w.Path+"/")
}

// Exports reports whether the launcher serves the workspace.
func (p Plan) Exports() bool { return p.Workspace != nil && p.Workspace.Exported }

// Syncs reports whether those copies are kept in step during the work. A command is one launch.
func (p Plan) Syncs() bool { return p.Exports() && p.IsScript() && p.Workers() > 1 }

// Scratch is a folder on each worker's own disk.
type Scratch struct {
	Path     string   `json:"path"`
	StageIn  []string `json:"stageIn,omitempty"`
	StageOut []string `json:"stageOut,omitempty"`
}

// Saves reports whether the launcher has files to bring to safety when the work has ended.
func (p Plan) Saves() bool { return p.Exports() || p.StagesOut() }

// StagesOut reports whether files are copied from scratch when the work has ended.
func (p Plan) StagesOut() bool { return p.Scratch != nil && len(p.Scratch.StageOut) > 0 }
