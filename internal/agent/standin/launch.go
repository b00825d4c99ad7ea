package standin

import (
	"cmp"
	"context"
	"log"
	"slices"
	"strconv"

	"mpigpu.dev/mpigpu/internal/agent/batchenv"
	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/agent/probe"
	"mpigpu.dev/mpigpu/internal/agent/slots"
	"mpigpu.dev/mpigpu/internal/agent/step"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
)

// launch is a step whose tasks have not been placed yet.
type launch struct {
	slots.Request
	step.Streams

	Argv          []string
	Env           caller.Changes
	Folder        string
	World         step.World
	KillOnFailure bool
	// Unbound lets each task see all of its worker's GPUs.
	Unbound bool
	// Variables returns those that tell a task its place.
	Variables func(placedTask) batchenv.Vars
}

// placedTask is a task that has its slot.
type placedTask struct {
	Plan  contract.Plan
	Lease *slots.Lease
	// Node is the index of its share. Local counts the tasks of that share, and Rank all.
	Node, Local, Rank int
}

// Worker is the index of the worker that it runs on.
func (t placedTask) Worker() int { return t.Lease.Shares[t.Node].Worker }

// run reserves slots, runs the step in them, and returns the code to exit with.
func (l launch) run(ctx context.Context, job step.Job) (int, error) {
	l.JobGPUsPerTask = gpusPerTask(job)
	lease, err := slots.Reserve(job.Dir.Steps(), capacities(job), l.Request, func() {
		log.Print("waiting for other steps to free their slots; with --overlap they are shared")
	})
	if err != nil {
		return 0, err
	}
	defer lease.Release()

	spec := step.Spec{Streams: l.Streams, ID: lease.ID, Env: l.Env, Folder: l.Folder, World: l.World, KillOnFailure: l.KillOnFailure}
	for node, share := range lease.Shares {
		for local := range share.Tasks {
			task := step.Task{Worker: share.Worker, Node: node, Argv: l.Argv, Binding: binding.Request{Local: local, LocalTasks: share.Tasks}}
			for _, v := range l.Variables(placedTask{Plan: job.Plan, Lease: lease, Node: node, Local: local, Rank: len(spec.Tasks)}) {
				task.Env.Set = append(task.Env.Set, v.Name+"="+v.Value)
			}
			if share.GPUs != nil && !l.Unbound {
				task.Binding.GPUs = share.GPUs[local]
			}
			spec.Tasks = append(spec.Tasks, task)
		}
	}
	return step.Run(ctx, job, spec)
}

func gpusPerTask(job step.Job) int {
	if n, err := strconv.Atoi(environ.Get(job.Env, "SLURM_GPUS_PER_TASK")); err == nil && n > 0 {
		return n
	}
	if slices.ContainsFunc(job.Plan.GPUs, func(gpus contract.GPUs) bool { return gpus.PerRank }) {
		return 1
	}
	return 0
}

func capacities(job step.Job) []slots.Worker {
	// The plan does not count the GPUs of a claim. The other workers are taken to be like this one.
	claimed := 0
	if job.Plan.GPUsOf(job.Worker.Index).Count == 0 {
		claimed = len(probe.GPUs(job.Env, 0))
	}
	workers := make([]slots.Worker, job.Plan.Workers())
	for i, ranks := range job.Plan.Ranks {
		workers[i] = slots.Worker{Slots: ranks, CPUs: batchenv.CPUs(job.Plan, i), GPUs: cmp.Or(job.Plan.GPUsOf(i).Count, claimed)}
	}
	return workers
}
