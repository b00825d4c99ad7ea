// Package wrapper is the agent as the mpirun of a script. It adds the few options that MPICH,
// Intel MPI and an old Open MPI take from no variable, translates those of a batch script, and
// becomes the real one.
package wrapper

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/exec"
	"syscall"

	"mpigpu.dev/mpigpu/internal/agent/jobfiles"
	"mpigpu.dev/mpigpu/internal/agent/probe"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// Names are those of the programs that it stands before.
func Names() []string { return []string{"mpirun", "mpiexec", "mpiexec.hydra"} }

// Run returns only if it cannot become the program of this name.
func Run(ctx context.Context, dir contract.Dir, name string, args []string) error {
	env := Disable(os.Environ(), dir)
	if err := process.AdoptPath(env); err != nil {
		return err
	}
	plan, err := jobfiles.ReadPlan(dir)
	if err != nil {
		return err
	}
	worker, err := jobfiles.ReadWorker(dir)
	if err != nil {
		return err
	}
	name = cmp.Or(plan.MPIExec, name)
	path, err := process.LookPath(name)
	if err != nil {
		return err
	}
	// It is asked afresh, as the script may have changed its MPI. One that fails will say why itself.
	ask := exec.CommandContext(ctx, path, "--version")
	ask.Env = env
	version, _ := ask.CombinedOutput()
	from := probe.Caller(mpi.Launcher{Path: path, Version: string(version)}, env, worker.Changed(env))
	launch := mpi.PrepareScript(mpi.Job{Dir: dir, Plan: plan}, from, args)
	for _, note := range launch.Notes {
		log.Printf("%s: %s", name, note)
	}
	return syscall.Exec(path, append([]string{name}, launch.Args(nil)...), launch.Env)
}
