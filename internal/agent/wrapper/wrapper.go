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
	"slices"
	"strings"
	"syscall"

	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/agent/jobfiles"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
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
	family, own := mpi.Recognize(string(version)), options(args)
	program := args[len(own):]
	if family != nil && plan.HasStandIns() {
		translation := mpi.Translate(family, own, dir.NodeFile(), readHostfile)
		if translation.Ignored != nil {
			log.Printf("%s: ignoring %s", name, strings.Join(translation.Ignored, ", "))
		}
		own, env = translation.Options, caller.Changes{Set: translation.Exports}.Apply(env)
		for _, v := range translation.Defaults {
			env = environ.WithDefaults(env, environ.Var(v))
		}
	}
	if family, wrapped := family.(mpi.Wrapped); wrapped {
		own = slices.Concat(family.ScriptArgs(dir, own, worker.Changed(env)), own)
	}
	return syscall.Exec(path, slices.Concat([]string{name}, own, program), env)
}

// readHostfile leaves a pipe unread, and any error for mpirun to report.
func readHostfile(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := os.ReadFile(file)
	return string(text)
}

// options returns the words before the program, so that the program's own -f is not taken for mpirun's.
func options(args []string) []string {
	for i, word := range args {
		if _, err := process.LookPath(word); err == nil {
			return args[:i]
		}
	}
	return args
}
