package step

import (
	"context"
	"fmt"
	"os"

	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// RunMPIRun runs a script's own mpirun as a step, and returns the code to exit with. It is that mpirun, of this
// name and family, that places the ranks.
func RunMPIRun(ctx context.Context, job Job, name string, family mpi.Family, launch mpi.Launch) (int, error) {
	c := newCoordinator(job, Spec{Streams: Streams{Input: launch.Input}}, forMPIRun)
	c.family, c.mirrored, c.guarded, c.cpusPerRank, c.outcome.tolerant = family, true, true, launch.CPUsPerRank, launch.Tolerant
	c.mpiBinds = launch.ChoosesBinding
	c.mpiexec = newMPIExec(append([]string{name}, launch.Args(c.placeholder())...), launch.Env)
	return c.run(ctx)
}

// adopt coordinates the step of an mpirun that was called by its path, and so did not pass through the
// agent. The placeholder of rank 0 has started this process.
func adopt(ctx context.Context, job Job, name string) (int, error) {
	c := newCoordinator(job, Spec{Streams: Streams{Input: "none"}}, forMPIRun)
	c.name, c.mirrored, c.guarded, c.outcome.tolerant = name, true, true, mpi.Tolerant(job.Env)
	c.mpiBinds = true // Its line is not known, and may say that the ranks are not to be bound.
	// That mpirun is the topmost of the MPI programs above the placeholder.
	for _, ancestor := range process.Ancestors(os.Getppid()) {
		if !mpi.IsRuntime(ancestor.Name) {
			break
		}
		c.streamsOf = fmt.Sprint(ancestor.PID)
	}
	return c.run(ctx)
}
