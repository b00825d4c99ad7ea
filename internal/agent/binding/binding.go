// Package binding decides which of a worker's GPUs and CPUs a task uses.
package binding

import (
	"slices"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/probe"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
)

// Request says what a task may use of its worker.
type Request struct {
	// Local is the task's number among the LocalTasks that its step has on this worker.
	Local, LocalTasks int
	// GPUs, if not empty, has the indexes of the worker's GPUs that the task sees. Otherwise it sees all.
	GPUs []int
	// MPICPUs is the CPU set that mpiexec gave the rank, if mpiexec started it for the user.
	MPICPUs []int
}

// Machine is what a worker has.
type Machine struct {
	// GPUs is the number that the worker asked of the device plugin.
	GPUs int
}

// ReadMachine describes the worker that this process runs on.
func ReadMachine(plan contract.Plan, worker int) Machine {
	return Machine{GPUs: plan.GPUsOf(worker).Count}
}

// Binding is what a task starts with.
type Binding struct {
	Env []string
	// CPUs, if not empty, are the only ones that the task may run on.
	CPUs []int
	// Notes are for the task's standard error.
	Notes []string
}

// Bind returns the binding of a task that would otherwise have this environment.
func (m Machine) Bind(r Request, env []string) Binding {
	b := Binding{Env: env, CPUs: r.MPICPUs}
	if len(r.GPUs) == 0 {
		return b
	}
	gpus := probe.GPUs(env, m.GPUs)
	var own []string
	for _, i := range r.GPUs {
		if len(gpus) > 0 && !slices.Contains(own, gpus[i%len(gpus)]) { // Time slices are fewer than were asked for.
			own = append(own, gpus[i%len(gpus)])
		}
	}
	b.Env = environ.With(env, "CUDA_VISIBLE_DEVICES", strings.Join(own, ","))
	return b
}
