// Package step runs a program as tasks on a part of a running job, for srun and its like.
//
// The caller's process conducts the step. Over SSH it starts a keeper on each of the step's workers, which
// is the parent of the tasks there and relays their streams and ends. If the image has an MPI, its mpiexec
// is run too, so that the tasks can form one world. But what it starts are only seats: each hands its
// variables and its connection to the keeper, for the real task. So no argument, output or exit code
// passes through mpiexec, and a step behaves the same under every MPI and under none.
package step

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/agent/jobfiles"
	"mpigpu.dev/mpigpu/internal/contract"
)

// Job is the job as a process on one of its workers finds it.
type Job struct {
	Dir    contract.Dir
	Plan   contract.Plan
	Worker jobfiles.Worker
	Roster contract.Roster
	// Env is that process's environment.
	Env []string
}

// ReadJob reads the job's files.
func ReadJob(dir contract.Dir) (job Job, err error) {
	job.Dir = dir
	// A step within a step is a world of its own.
	job.Env = caller.Changes{Unset: append(strings.Fields(os.Getenv(envSeat)), envSeat)}.Apply(os.Environ())
	if job.Plan, err = jobfiles.ReadPlan(dir); err != nil {
		return Job{}, err
	}
	if job.Worker, err = jobfiles.ReadWorker(dir); err != nil {
		return Job{}, err
	}
	job.Roster, err = jobfiles.ReadRoster(dir)
	return job, err
}

// World says when the tasks are offered an MPI world.
type World int

// The values of World. A program that links an MPI gets one under all but the last.
const (
	WorldIfSeveral World = iota
	WorldAlways
	WorldIfLinked
	WorldNever
)

// Spec describes a step.
type Spec struct {
	Streams

	// ID is the step's number, as the names of its output files show it.
	ID int
	// Tasks are in the order of their ranks.
	Tasks []Task
	// Env is what the tasks get on top of their worker's environment.
	Env caller.Changes
	// Folder is the tasks' directory. By default it is the caller's.
	Folder string
	World  World
	// KillOnFailure ends the other tasks when one fails. Those of an MPI program are ended anyway.
	KillOnFailure bool
}

// Task is one process of a step.
type Task struct {
	// Worker is the index of its worker in the job, and Node that among the step's workers.
	Worker, Node int
	Argv         []string
	// Env is applied after the step's.
	Env     caller.Changes
	Binding binding.Request
}

// Run runs a step to its end, and returns the code to exit with.
func Run(ctx context.Context, job Job, spec Spec) (int, error) {
	folder, err := filepath.Abs(spec.Folder)
	if err != nil {
		return 0, fmt.Errorf("finding the working directory: %w", err)
	}
	spec.Folder = folder
	c := &conductor{job: job, spec: spec, name: fmt.Sprintf("%d.%d", job.Worker.Index, spec.ID), tasks: spec.Tasks}
	if c.launcher, err = chooseLauncher(ctx, job, spec, len(c.tasks)); err != nil {
		return 0, err
	}
	return c.run(ctx)
}
