package binding

import (
	"fmt"
	"slices"
)

// chooseCPUs returns the CPUs of a task in order, or none if it may run on all of the worker's.
func (m Machine) chooseCPUs(r Request, gpus, env []string) (cpus []int, notes []string) {
	kind := r.CPUBind.Kind
	switch {
	case len(r.MPICPUs) > 0 && !slices.Equal(r.MPICPUs, m.allowed):
		return r.MPICPUs, nil
	case kind == None || len(m.allowed) == 0:
		return nil, nil
	case kind == ListedCPUs || kind == ListedNUMANodes:
		if cpus = m.layout().listed(r.CPUBind, r.Local); cpus == nil {
			// Such a list was written for another machine. A part of it would leave tasks on each other's cores.
			r.CPUBind = CPUBind{}
			cpus, _ = m.chooseCPUs(r, gpus, env)
			if r.Local == 0 {
				notes = []string{"the list of --cpu-bind is ignored, because it does not fit this worker, which has the CPUs " + formatList(m.allowed)}
			}
			return cpus, notes
		}
	case kind == Automatic && (!m.ownsCores || userPlacesThreads(env)):
		return nil, nil
	default:
		cpus = m.shareOut(r, gpus)
	}

	switch threads := userThreads(env); {
	case len(cpus) == 0 || len(cpus) == len(m.allowed) || kind == Automatic && threads > len(cpus):
		return nil, nil
	case threads > len(cpus) && r.Local == 0:
		notes = []string{fmt.Sprintf("--cpu-bind confines the %d threads of a task to the CPUs %s; raise --cpus-per-task, or use --cpu-bind=none", threads, formatList(cpus))}
	}
	return cpus, notes
}

// listed returns the CPUs of a task's entry, or nil if any entry of the list has none of the worker's.
func (l layout) listed(bind CPUBind, local int) (own []int) {
	number := func(c cpu) int { return c.id }
	if bind.Kind == ListedNUMANodes {
		number = func(c cpu) int { return c.node }
	}
	for i, entry := range bind.List {
		cpus := idsOf(l.cpus, func(c cpu) bool { return slices.Contains(entry, number(c)) })
		if len(cpus) == 0 {
			return nil
		}
		if i == local%len(bind.List) {
			own = cpus
		}
	}
	return own
}

// shareOut divides the step's CPUs among its tasks, and returns those of one. Every task works out the
// whole division alike, so no two get the same CPU while there are enough.
func (m Machine) shareOut(r Request, gpus []string) []int {
	kind, all := r.CPUBind.Kind, m.layout().cpus
	pool := stepPool(all, r)
	// On shared cores each task gets a whole part of the machine. Small parts would put all pods on its first cores.
	wanted := 0
	if m.ownsCores {
		wanted = r.CPUsPerTask
	}

	units := groupBy(pool, func(c cpu) int { return c.core })
	perCore := max(len(pool)/len(units), 1)
	size := (wanted + perCore - 1) / perCore
	if kind == Threads || max(size, 1)*r.LocalTasks > len(units) {
		units, size = groupBy(pool, func(c cpu) int { return c.id }), wanted
	}
	var own []cpu
	switch even := len(units) / r.LocalTasks; {
	case even == 0 && kind == Automatic:
		return nil // The kernel shares too few CPUs more fairly than a fixed division can.
	case even == 0:
		own = units[r.Local%len(units)]
	case size == 0 || size > even:
		size = even
		fallthrough
	default:
		own = slices.Concat(assign(units, size, m.preferredNodes(r.LocalTasks, gpus))[r.Local]...)
	}

	level := map[Kind]func(cpu) int{Sockets: func(c cpu) int { return c.socket }, NUMANodes: func(c cpu) int { return c.node }}[kind]
	if level == nil {
		return idsOf(own, func(cpu) bool { return true })
	}
	return idsOf(pool, func(c cpu) bool { return slices.ContainsFunc(own, func(o cpu) bool { return level(o) == level(c) }) })
}

// stepPool returns the CPUs that stand for those which a step has reserved. The job's count need not
// be the machine's, so each reserved CPU stands for an equal part of the machine.
func stepPool(all []cpu, r Request) []cpu {
	var pool []cpu
	for _, i := range slices.Sorted(slices.Values(r.StepCPUs)) {
		if i >= 0 && i < r.WorkerCPUs {
			first := i * len(all) / r.WorkerCPUs
			pool = append(pool, all[first:max((i+1)*len(all)/r.WorkerCPUs, first+1)]...)
		}
	}
	if len(pool) == 0 {
		return all
	}
	return slices.Compact(pool)
}

// preferredNodes returns the NUMA node of each task's GPU. A task that sees all GPUs is taken to pick
// one by its local rank, unless the tasks are fewer than the GPUs and so may each drive several.
func (m Machine) preferredNodes(tasks int, gpus []string) []int {
	nodes := slices.Repeat([]int{unknownNode}, tasks)
	for task := range nodes {
		index, given := m.stepGPUs[task]
		if !given {
			index = task
		}
		if len(gpus) > 0 && (given || tasks >= len(gpus)) {
			nodes[task] = m.layout().nodeOfGPU(gpus[index%len(gpus)])
		}
	}
	return nodes
}

// assign gives each task size units, which are cores or hardware threads. A task gets them on the NUMA
// node that it prefers while that has enough. The others take the emptiest node, so that all memory channels are used.
func assign(units [][]cpu, size int, preferred []int) [][][]cpu {
	var nodes []int
	free := map[int][][]cpu{}
	for _, unit := range units {
		node := unit[0].node
		if free[node] == nil {
			nodes = append(nodes, node)
		}
		free[node] = append(free[node], unit)
	}
	shares := make([][][]cpu, len(preferred))
	take := func(task, node int) {
		n := min(size-len(shares[task]), len(free[node]))
		shares[task], free[node] = append(shares[task], free[node][:n]...), free[node][n:]
	}
	for task, node := range preferred {
		if len(free[node]) >= size {
			take(task, node)
		}
	}
	for task, node := range preferred {
		if len(shares[task]) < size && size > len(units)/len(nodes) {
			take(task, node) // No node holds a whole share, so the task at least starts on its own.
		}
	}
	for task := range preferred {
		for len(shares[task]) < size {
			take(task, slices.MaxFunc(nodes, func(a, b int) int { return len(free[a]) - len(free[b]) }))
		}
	}
	return shares
}

// groupBy splits CPUs into runs with one key.
func groupBy(cpus []cpu, key func(cpu) int) [][]cpu {
	var groups [][]cpu
	for i, c := range cpus {
		if i == 0 || key(c) != key(cpus[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	return groups
}

func idsOf(cpus []cpu, wanted func(cpu) bool) []int {
	var ids []int
	for _, c := range cpus {
		if wanted(c) {
			ids = append(ids, c.id)
		}
	}
	slices.Sort(ids)
	return ids
}
