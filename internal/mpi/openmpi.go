package mpi

import (
	"slices"
	"strings"

	"mpigpu.dev/mpigpu/internal/contract"
)

// openMPI is what Open MPI 4 and 5 have in common.
type openMPI struct{}

// NeedsIPv4 implements Family.
func (openMPI) NeedsIPv4() bool { return false }

// Hostfile implements Family.
func (openMPI) Hostfile() string { return contract.FileHostfile }

// PerHost implements Family.
func (openMPI) PerHost(ranks string) []string { return []string{"--map-by", "ppr:" + ranks + ":node"} }

// Place implements Family. Open MPI 4's namespace has only 16 bits of its own, so a random key of the launch is added.
func (openMPI) Place(getenv func(string) string) (Place, bool) {
	world := getenv("PMIX_NAMESPACE") + getenv("OMPI_MCA_orte_precondition_transports")
	return parsePlace(getenv("OMPI_COMM_WORLD_RANK"), getenv("OMPI_COMM_WORLD_SIZE"),
		getenv("OMPI_COMM_WORLD_LOCAL_RANK"), getenv("OMPI_COMM_WORLD_LOCAL_SIZE"), world)
}

const openMPILine = "%s slots=%d\n"

var mappingOptions = strings.Fields(`map-by mapby rank-by rankby bycore bynode byslot N npernode npersocket pernode ppr
	cpus-per-proc cpus-per-rank rankfile rf H host hostfile machinefile`)

// openMPILayout is a hostfile, and the options that place the ranks in it.
type openMPILayout struct {
	hostfile string
	options  []string
}

// layOut places the ranks line by line, unless filling one worker after the other gives the job's order.
func (openMPI) layOut(job Job) openMPILayout {
	order := job.order()
	if job.userLine(OpenMPI5{}).has(mappingOptions...) ||
		slices.ContainsFunc(job.Plan.MPIArgs, func(word string) bool { return strings.HasPrefix(word, "rmaps") }) {
		// With no slot to spare, each worker gets its number of ranks whatever the user's policy.
		return openMPILayout{hostfile: formatShares(job.Plan, openMPILine, runsOf(order))}
	}
	slots := slices.Concat(order, job.free())
	// Open MPI may start with its own worker, wherever that stands in the file.
	if runs := runsOf(slots); inBlocks(runs) && slices.Index(slots, job.Worker) <= 0 {
		return openMPILayout{hostfile: formatShares(job.Plan, openMPILine, runs)}
	}
	var lines strings.Builder
	for _, worker := range slots {
		lines.WriteString(job.Plan.Host(worker) + "\n")
	}
	return openMPILayout{lines.String(), []string{"--map-by", "seq"}}
}

func (f openMPI) hostfileText(job Job) string { return f.layOut(job).hostfile }

// env takes the names of the variables that pick the daemons' interfaces. mpirun hands its
// own values to every worker, so they list the interfaces of all.
func (openMPI) env(job Job, interfaceVars ...string) []Var {
	vars := []Var{
		{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
		{"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
		// The stack is the only sure sign of MPI_Abort: the banner is often lost on its way to mpiexec.
		{"OMPI_MCA_opal_abort_print_stack", "1"},
	}
	if job.Interface != "" {
		for _, name := range append(interfaceVars, "OMPI_MCA_btl_tcp_if_include") {
			vars = append(vars, Var{name, strings.Join(job.Interfaces, ",")})
		}
	}
	return vars
}
