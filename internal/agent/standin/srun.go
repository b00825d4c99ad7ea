package standin

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/batchenv"
	"mpigpu.dev/mpigpu/internal/agent/slots"
	"mpigpu.dev/mpigpu/internal/hostlist"
)

func srun(ctx context.Context, c call) (int, error) {
	if slices.Equal(c.args, []string{"--version"}) || slices.Equal(c.args, []string{"-V"}) {
		_, err := fmt.Println("mpigpu's stand-in for srun")
		return 0, err
	}
	hostname, _ := os.Hostname() // Without it, the worker still has its other names.
	spec, notes, err := parseSrun(c.args, surroundings{Job: c.Job, hostname: hostname, readFile: os.ReadFile})
	if err != nil {
		return 0, err
	}
	for _, note := range notes {
		log.Print(note)
	}
	return spec.run(ctx, c.Job)
}

// stepVariables returns what Slurm tells the tasks of a step.
func stepVariables(r slots.Request) func(placedTask) batchenv.Vars {
	var (
		common batchenv.Vars
		known  bool
	)
	return func(t placedTask) batchenv.Vars {
		if !known {
			common, known = commonVariables(r, t), true
		}
		v := slices.Clone(common)
		v.Number(t.Rank, "SLURM_PROCID")
		v.Number(t.Local, "SLURM_LOCALID")
		v.Number(t.Node, "SLURM_NODEID")
		v.Text(t.Plan.Host(t.Worker()), "SLURMD_NODENAME")
		var neighbours []string
		for local := range t.Lease.Shares[t.Node].Tasks {
			neighbours = append(neighbours, fmt.Sprint(t.Rank-t.Local+local))
		}
		v.Text(strings.Join(neighbours, ","), "SLURM_GTIDS")
		return v
	}
}

func commonVariables(r slots.Request, t placedTask) batchenv.Vars {
	var (
		v      batchenv.Vars
		hosts  []string
		counts []int
	)
	for _, share := range t.Lease.Shares {
		hosts, counts = append(hosts, t.Plan.Host(share.Worker)), append(counts, share.Tasks)
	}
	v.Number(t.Lease.ID, "SLURM_STEP_ID", "SLURM_STEPID")
	v.Text(hostlist.Compress(hosts), "SLURM_STEP_NODELIST")
	v.Number(len(hosts), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	v.Number(t.Lease.Tasks(), "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	v.Text(batchenv.Counts(counts), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	v.Number(slices.Max(counts), "SLURM_NTASKS_PER_NODE")
	if r.CPUsPerTask > 0 {
		v.Number(r.CPUsPerTask, "SLURM_CPUS_PER_TASK")
	}
	return v
}
