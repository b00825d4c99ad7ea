package standin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/batchenv"
	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/agent/slots"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
)

// srunPart is one part of a step, as far as its options have been read.
type srunPart struct {
	surroundings
	settings
	slots.Request

	notes   []string
	binding binding.Request
	allCPUs bool
	// methods and packing are the two halves of SLURM_DISTRIBUTION.
	methods, packing string
	// exact says that the part has only the CPUs that its tasks ask for.
	exact, reportsGPUs bool
	// unaskedGPUs says that the job has GPUs only because it has whole nodes. Slurm tells its steps nothing of those.
	unaskedGPUs bool
}

// readRequest fills in the Request. A part that is one of several takes no more nodes than it needs.
func (p *srunPart) readRequest(oneOfSeveral bool) {
	p.splitTaskResources()
	p.readHosts()
	p.readGPUs()
	p.readGPUBinding()
	if oneOfSeveral && p.inherited("nodes") {
		delete(p.given, "nodes")
	}
	p.readCounts()
	p.Fewest = p.Pack || oneOfSeveral

	p.prefer("cpus-per-task", "cpus-per-gpu")
	p.CPUsPerTask, p.CPUsPerGPU = p.number("cpus-per-task", 1), p.number("cpus-per-gpu", 1)
	p.Exclusive, p.Overlap = p.has("exclusive") || p.has("exact"), p.has("overlap") || p.has("overcommit") || p.has("oversubscribe")
	ofJob := p.source("cpus-per-task") == "SLURM_CPUS_PER_TASK" || p.inherited("cpus-per-gpu")
	p.exact = p.Exclusive || p.CPUsPerTask+p.CPUsPerGPU > 0 && !ofJob
	p.CountsCPUs = batchenv.FromSbatch(p.Env)
	if p.CountsCPUs && p.Exclusive && p.CPUsPerTask+p.CPUsPerGPU == 0 {
		if p.Tasks+p.PerNode+p.TasksPerGPU+p.GPUsPerTask == 0 {
			p.Tasks = p.Nodes // Slurm's default is a task on each node.
		}
		if p.Tasks+p.PerNode > 0 {
			p.CPUsPerTask = 1 // In a manifest, such a task takes a whole slot.
		}
	}
	// Slurm gives a step that is not exact all of the job's CPUs, so a lone threaded task can fill its node.
	p.allCPUs = p.CountsCPUs && !p.exact && p.CPUsPerTask == 0 && !oneOfSeveral
	if p.has("cpu-bind") {
		var err error
		if p.binding.CPUBind, err = binding.ParseCPUBind(p.text("cpu-bind")); err != nil {
			p.failf("%s: %w", p.source("cpu-bind"), err)
		}
	}
	for _, pair := range [][2]string{{"exclusive", "overlap"}, {"exact", "whole"}, {"relative", "nodelist"}, {"relative", "exclude"}} {
		if p.onLine(pair[0]) && p.onLine(pair[1]) {
			p.failf("--%s and --%s cannot be used together", pair[0], pair[1])
		}
	}
}

// readCounts settles the numbers of tasks and nodes where the line and the variables disagree, as Slurm does.
func (p *srunPart) readCounts() {
	p.Tasks, p.PerNode = p.number("ntasks", 1), p.number("ntasks-per-node", 1)
	if low, high, isRange := strings.Cut(p.text("nodes"), "-"); p.has("nodes") {
		if p.Nodes = p.numberIn("nodes", low, 1); isRange {
			p.MaxNodes = p.numberIn("nodes", high, p.Nodes)
		}
	}
	if p.Order != nil {
		if p.onLine("ntasks") && p.Tasks != len(p.Order) {
			p.failf("--ntasks is %d, but the arbitrary distribution lists %d hosts, one for each task", p.Tasks, len(p.Order))
		}
		p.Tasks = len(p.Order)
		return
	}
	if p.Pack && p.inherited("nodes") {
		p.Nodes, p.MaxNodes = 1, p.Nodes
	}
	most := max(p.Nodes, p.MaxNodes)
	switch {
	case p.PerNode == 0 || p.Tasks == 0:
	case p.inherited("ntasks") && p.onLine("nodes"):
		p.Tasks = 0
	case most > 0 && p.Tasks > p.PerNode*most:
		if p.onLine("ntasks-per-node") {
			p.notes = append(p.notes, fmt.Sprintf("warning: ignoring --ntasks-per-node, as %s asks for %d tasks on %d nodes; give --ntasks too",
				p.source("ntasks"), p.Tasks, most))
		}
		p.PerNode = 0
	}
	if p.onLine("ntasks-per-gpu") && p.TasksPerGPU > 0 && p.GPUs+p.GPUsPerNode == 0 && p.Tasks%p.TasksPerGPU != 0 {
		p.failf("the number of tasks, %d, is no multiple of --ntasks-per-gpu; change it, or give --gpus", p.Tasks)
	}
	if p.Tasks > 0 {
		p.Nodes = min(p.Nodes, p.Tasks)
	}
}

// distributionForm has the methods for nodes, sockets and cores, and then whether to pack nodes.
var distributionForm = regexp.MustCompile(
	`^(?:(\*|block|cyclic|arbitrary|plane(?:=\w*)?)(?::(\*|block|f?cyclic))?(?::(\*|block|f?cyclic))?)?(?:(?:^|,)(pack|nopack))?$`)

// readHosts reads which workers to use, and how to distribute the tasks over them.
func (p *srunPart) readHosts() {
	hosts := func(list string) []int {
		workers, err := p.workers(list)
		p.err = cmp.Or(p.err, err)
		return workers
	}
	inFile := func(name string) []int {
		if !strings.Contains(name, "/") {
			name = "./" + name
		}
		return hosts(name)
	}
	match := distributionForm.FindStringSubmatch(strings.ToLower(p.text("distribution")))
	if match == nil {
		p.failf("%s is %.50q; it needs block, cyclic, plane=SIZE or arbitrary, as in cyclic:block,NoPack", p.source("distribution"), p.text("distribution"))
		return
	}
	method, size, sized := strings.Cut(match[1], "=")

	var listed []int
	switch hostfile := environ.Get(p.Env, "SLURM_HOSTFILE"); {
	case p.has("nodefile"):
		listed = inFile(p.text("nodefile"))
	case p.has("nodelist"):
		listed = hosts(p.text("nodelist"))
	case hostfile != "":
		listed, method = inFile(hostfile), "arbitrary"
	}
	p.Named = slices.Compact(slices.Sorted(slices.Values(listed)))
	p.Excluded, p.First = hosts(p.text("exclude")), p.number("relative", 0)
	if slices.ContainsFunc(p.Named, func(worker int) bool { return slices.Contains(p.Excluded, worker) }) {
		p.failf("a node is both asked for and excluded")
	}

	switch p.Pack = match[4] == "pack"; method {
	case "cyclic":
		p.Plane = 1
	case "plane":
		if !sized {
			size = environ.Get(p.Env, "SLURM_DIST_PLANESIZE")
		}
		p.Plane = p.numberIn("distribution", size, 1)
	case "arbitrary":
		if p.Order = listed; listed == nil {
			p.failf("the arbitrary distribution needs a host for each task; list them with --nodelist or in the file $SLURM_HOSTFILE")
		}
	}
	levels := slices.DeleteFunc([]string{method, match[2], match[3]}, func(level string) bool { return level == "" })
	for i, level := range levels {
		if level == "*" {
			levels[i] = []string{"block", "cyclic", levels[max(i-1, 0)]}[i]
		}
	}
	p.methods, p.packing = strings.Join(levels, ":"), match[4]
}

// countOf returns how many of a kind a list such as cpu=4,gres/gpu:a100:2 has, and whether it names that kind.
// The job has its GPUs already, so their type is of no account.
func (p *srunPart) countOf(kind, name string) (count int, named bool) {
	for item := range strings.SplitSeq(strings.ToLower(p.text(name)), ",") {
		fields := strings.FieldsFunc(strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:"), func(r rune) bool { return r == ':' || r == '=' })
		if len(fields) == 0 || fields[0] != kind {
			continue
		}
		last := fields[len(fields)-1]
		if isType := strings.Trim(last, "-0123456789") != ""; isType && len(fields) < 3 {
			last = "1"
		}
		count, named = count+p.numberIn(name, last, 0), true
	}
	return count, named
}

// splitTaskResources turns --tres-per-task into the options that it stands for. A script may have changed
// SLURM_CPUS_PER_TASK and not SLURM_TRES_PER_TASK, so of the two variables the former counts.
func (p *srunPart) splitTaskResources() {
	for _, kind := range []string{"cpu", "gpu"} {
		name := kind + "s-per-task"
		if count, named := p.countOf(kind, "tres-per-task"); named && (!p.has(name) || p.onLine("tres-per-task")) {
			p.given[name] = setting{strconv.Itoa(count), p.given["tres-per-task"].variable}
		}
	}
}

func (p *srunPart) readGPUs() {
	if count, named := p.countOf("gpu", "gres"); named && (p.onLine("gres") || !p.onLine("gpus-per-node")) {
		p.given["gpus-per-node"] = setting{strconv.Itoa(count), p.given["gres"].variable}
	}
	p.NoGPUs = strings.EqualFold(p.text("gres"), "none")
	counts := map[string]*int{"gpus": &p.GPUs, "gpus-per-node": &p.GPUsPerNode, "gpus-per-task": &p.GPUsPerTask}
	p.SharesGPUs = true
	for name, count := range counts {
		// The job's numbers give way to a number for the step or for each of its nodes.
		if name != "gpus-per-task" && p.inherited(name) && (p.onLine("gpus") || p.onLine("gpus-per-node")) || !p.has(name) {
			continue
		}
		for item := range strings.SplitSeq(p.text(name), ",") {
			*count += p.numberIn(name, item[strings.LastIndex(item, ":")+1:], 0)
		}
		p.NoGPUs = p.NoGPUs || p.onLine(name) && *count == 0
		p.SharesGPUs = p.SharesGPUs && (p.inherited(name) || name == "gpus-per-task")
	}
	p.TasksPerGPU = p.number("ntasks-per-gpu", 1)
	if ofJob, err := strconv.Atoi(environ.Get(p.Env, contract.EnvSbatchGPUs)); err == nil && !p.NoGPUs && p.GPUs+p.GPUsPerNode+p.GPUsPerTask == 0 {
		p.GPUsPerNode, p.unaskedGPUs = max(ofJob, 0), ofJob == 0 && p.TasksPerGPU == 0
	}
	for _, other := range []string{"gpus-per-task", "ntasks-per-node"} {
		if p.has("ntasks-per-gpu") && p.has(other) {
			p.failf("%s and %s cannot be used together", p.source("ntasks-per-gpu"), p.source(other))
		}
	}
}

func (p *srunPart) readGPUBinding() {
	for item := range strings.SplitSeq(p.text("tres-bind"), "+") {
		binding, isGPU := strings.CutPrefix(strings.TrimPrefix(item, "gres/"), "gpu:")
		if isGPU && (p.onLine("tres-bind") || !p.has("gpu-bind")) {
			p.given["gpu-bind"] = setting{binding, p.given["tres-bind"].variable}
		}
	}
	if strings.Contains(p.text("accel-bind"), "g") {
		p.given["gpu-bind"] = setting{value: "closest"}
	}
	if !p.has("gpu-bind") {
		return
	}
	var (
		text string
		err  error
	)
	text, p.reportsGPUs = strings.CutPrefix(strings.ToLower(p.text("gpu-bind")), "verbose,")
	p.binding.ClosestGPUs, p.unaskedGPUs = text == "closest", false
	if p.BindGPUs, err = slots.ParseGPUBinding(text); err != nil {
		p.failf("%s: %w", p.source("gpu-bind"), err)
	}
}
