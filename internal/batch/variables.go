package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/batch/request"
)

// setVariable replaces any earlier value. An empty one stays: the user may mean it.
func (c *conversion) setVariable(name, value string) {
	c.unsetVariable(name)
	c.job.Spec.Env = append(c.job.Spec.Env, literal(name, value))
}

func (c *conversion) unsetVariable(name string) {
	c.job.Spec.Env = slices.DeleteFunc(c.job.Spec.Env, func(v corev1.EnvVar) bool { return v.Name == name })
	delete(c.exported, name)
}

// setVariables sets those of the scheduler's variables that are known now, and then the user's.
// The agent sets the rest.
func (c *conversion) setVariables() error {
	known := func(name, value string) {
		if value != "" && value != "0" {
			c.setVariable(name, value)
		}
	}
	switch c.dialect {
	case v1alpha1.DialectSlurm:
		c.slurmVariables(known)
	case v1alpha1.DialectPBS:
		known("PBS_QUEUE", c.Partition.Value)
		known("PBS_O_QUEUE", c.Partition.Value)
		if walltime := c.job.Spec.Walltime; walltime != nil {
			known("PBS_WALLTIME", number(int64(walltime.Seconds())))
		}
	}
	for _, list := range c.Variables {
		for _, v := range list.Value {
			found := !v.Inherit
			if v.Inherit && c.LookupEnv != nil {
				v.Value, found = c.LookupEnv(v.Name)
			}
			if !found {
				c.Notef(list.By, "%.60s is not set here, so the job does not get it", v.Name)
				continue
			}
			if v.Inherit || list.By.IsFlag() {
				c.unsetVariable(v.Name)
				c.exported[v.Name] = v.Value
			} else {
				c.setVariable(v.Name, v.Value) // The job has the script, and so has this value anyway.
			}
			if len(c.job.Spec.Env)+len(c.exported) > maxVariables {
				return list.By.Errorf("makes too many variables; the most is %d", maxVariables)
			}
		}
	}
	return nil
}

var arrayStep = regexp.MustCompile(`^[0-9]+-[0-9]+:([0-9]+)$`)

func (c *conversion) slurmVariables(set func(name, value string)) {
	const mebibyte = 1 << 20
	set("SLURM_JOB_PARTITION", c.Partition.Value)
	set("SLURM_JOB_ACCOUNT", c.Account.Value)
	set("SLURM_JOB_QOS", c.QOS.Value)
	set("SLURM_NTASKS_PER_NODE", number(c.TasksPerNode.Value))
	set("SLURM_NTASKS_PER_GPU", number(c.TasksPerGPU.Value))
	set("SLURM_GPUS", number(c.GPUs.Value.Count))
	set("SLURM_GPUS_PER_NODE", number(c.GPUsPerNode.Value.Count))
	set("SLURM_GPUS_PER_TASK", number(c.GPUsPerTask.Value.Count))
	units := map[request.Per]string{request.PerNode: "NODE", request.PerTask: "TASK", request.PerCPU: "CPU", request.PerGPU: "GPU"}
	if unit, ok := units[c.CPUs.Value.Per]; ok {
		set("SLURM_CPUS_PER_"+unit, number(c.CPUs.Value.Count))
	}
	if unit, ok := units[c.Memory.Value.Per]; ok && c.Memory.Value.Per != request.PerTask {
		set("SLURM_MEM_PER_"+unit, number((c.Memory.Value.Count+mebibyte-1)/mebibyte))
	}
	if step := arrayStep.FindStringSubmatch(c.Array.Value.Indexes); step != nil {
		set("SLURM_ARRAY_TASK_STEP", step[1])
	}
}

// threadVariables are what PBS sets to a chunk's ompthreads.
var threadVariables = []string{"OMP_NUM_THREADS", "NCPUS"}

// setThreads sets them in the job if all workers agree, and otherwise in each group.
func (c *conversion) setThreads(runs []run) {
	if !slices.ContainsFunc(runs, func(r run) bool { return r.Threads != runs[0].Threads }) {
		for _, name := range threadVariables {
			if runs[0].Threads > 0 {
				c.setVariable(name, number(runs[0].Threads))
			}
		}
		return
	}
	for i, r := range runs {
		var env []string
		for _, name := range threadVariables {
			if r.Threads > 0 && !c.userSets(name) {
				env = append(env, fmt.Sprintf(`{"name":%q,"value":"%d"}`, name, r.Threads))
			}
		}
		if env != nil {
			patch := fmt.Appendf(nil, `{"spec":{"containers":[{"name":%q,"env":[%s]}]}}`, v1alpha1.RoleWorker, strings.Join(env, ","))
			c.job.Spec.Groups[i].Pod = &runtime.RawExtension{Raw: patch}
		}
	}
}

func (c *conversion) userSets(name string) bool {
	return slices.ContainsFunc(c.Variables, func(list request.Given[[]request.Variable]) bool {
		return slices.ContainsFunc(list.Value, func(v request.Variable) bool { return v.Name == name })
	})
}

func number(n int64) string { return strconv.FormatInt(n, 10) }
