package standin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/agent/step"
	"mpigpu.dev/mpigpu/internal/environ"
)

// srunSyntax has Slurm's options, and those of its Pyxis plugin. Most are here only to tell a value from the program.
var srunSyntax = newSyntax(`
	chdir,D= cpus-per-task,c= error,e= exact exclude,x= exclusive? export= gpu-bind= gpus,G= gpus-per-node= gpus-per-task=
	gres= input,i= kill-on-bad-exit,K? label,l mpi= nodefile,F= nodelist,w= nodes,N= ntasks,n= ntasks-per-node= open-mode=
	output,o= overcommit,O overlap oversubscribe,s quiet,Q relative,r= tasks-per-node= unbuffered,u

	accel-bind= account,A= acctg-freq= bb= bbf= bcast? bcast-exclude= begin,b= cluster-constraint= clusters,M= comment=
	compress? constraint,C= container= container-id= contiguous core-spec,S= cores-per-socket= cpu-bind= cpu_bind= cpu-freq=
	cpus-per-gpu= deadline= delay-boot= dependency,d= disable-status,X distribution,m= epilog= extra= extra-node-info,B=
	gid= gpu-freq= gpus-per-socket= gres-flags= het-group= hint= hold,H immediate,I? job-name,J= jobid= licenses,L=
	mail-type= mail-user= mcs-label= mem= mem-bind= mem_bind= mem-per-cpu= mem-per-gpu= mincpus= msg-timeout= multi-prog
	network= nice? no-allocate,Z no-kill,k? ntasks-per-core= ntasks-per-gpu= ntasks-per-socket= oom-kill-step? partition,p=
	power= prefer= preserve-env,E priority= profile= prolog= propagate? pty? qos,q= quit-on-interrupt reservation= resv-ports?
	segment= signal= slurmd-debug= sockets-per-node= spread-job switches= task-epilog= task-prolog= test-only thread-spec=
	threads,T= threads-per-core= time,t= time-min= tmp= tres-bind= tres-per-task= uid= use-min-nodes verbose,v wait,W=
	wait-for-children wckey= whole x11?

	container-env= container-image= container-mounts= container-name= container-save= container-workdir= environment=`)

// srunLine is a command line as far as it has been read.
type srunLine struct {
	surroundings

	spec    launch
	notes   []string
	ignored []string
	quiet   bool
}

// parseSrun also returns what the user should know of the options that had no effect.
func parseSrun(args []string, s surroundings) (launch, []string, error) {
	options, argv, err := srunSyntax.parse(args)
	if err != nil {
		return launch{}, nil, err
	}
	l := srunLine{surroundings: s, spec: launch{Argv: argv, Env: caller.Diff(s.Worker, s.Env)}}
	l.spec.KillOnFailure = !slices.Contains([]string{"", "0"}, environ.Get(s.Env, "SLURM_KILL_BAD_EXIT"))
	for _, o := range options {
		if err := l.take(o); err != nil {
			return launch{}, nil, err
		}
	}
	if len(argv) == 0 {
		return launch{}, nil, errNoProgram
	}
	if len(l.ignored) > 0 && !l.quiet {
		l.notes = append(l.notes, "ignoring "+strings.Join(l.ignored, ", "))
	}
	l.spec.Variables = stepVariables(l.spec.Request)
	return l.spec, l.notes, nil
}

func (l *srunLine) take(o option) (err error) {
	spec := &l.spec
	switch o.name {
	case "ntasks":
		spec.Tasks, err = o.number(1)
	case "ntasks-per-node", "tasks-per-node":
		spec.PerNode, err = o.number(1)
	case "nodes":
		spec.Nodes, spec.MaxNodes, err = nodeRange(o)
	case "nodelist":
		spec.Named, err = l.workers(o.value)
	case "nodefile":
		if !strings.Contains(o.value, "/") {
			o.value = "./" + o.value
		}
		spec.Named, err = l.workers(o.value)
	case "exclude":
		spec.Excluded, err = l.workers(o.value)
	case "relative":
		spec.First, err = o.number(0)
	case "cpus-per-task":
		spec.CPUsPerTask, err = o.number(1)
	case "exclusive", "exact":
		spec.Exclusive = true
	case "overlap", "overcommit", "oversubscribe":
		spec.Overlap = true
	case "gpus":
		spec.GPUs, err = gpuCount(o)
	case "gpus-per-node":
		spec.GPUsPerNode, err = gpuCount(o)
	case "gpus-per-task":
		spec.GPUsPerTask, err = gpuCount(o)
	case "gres":
		spec.GPUsPerNode, err = gresGPUs(o)
	case "kill-on-bad-exit":
		spec.KillOnFailure = o.value != "0"
	case "chdir", "container-workdir":
		spec.Folder = o.value
	case "export":
		spec.Env = exports(o.value, l.Job)
	case "input":
		spec.Input = o.value
	case "output":
		spec.Output = o.value
	case "error":
		spec.Error = o.value
	case "open-mode":
		spec.Append = strings.HasPrefix(strings.ToLower(o.value), "a")
	case "label":
		spec.Label = true
	case "unbuffered":
		spec.Unbuffered = true
	case "quiet":
		l.quiet = true
	default:
		return l.tolerate(o)
	}
	return err
}

// tolerate deals with an option that has little or no effect here.
func (l *srunLine) tolerate(o option) error {
	switch {
	case o.name == "multi-prog", o.name == "het-group", o.name == "test-only":
		return fmt.Errorf("%s is not supported; a step runs one program, which can choose by SLURM_PROCID", o)
	case o == option{"mpi", "none"}:
		l.spec.World = step.WorldIfLinked
	case o == option{"gpu-bind", "none"}:
		l.spec.Unbound = true
	case o.name == "mpi", o.name == "jobid", o.name == "job-name":
	case o.name == "container-image", o.name == "container", o.name == "environment":
		l.notes = append(l.notes, fmt.Sprintf("warning: the tasks run in the job's own image, not in %.200q", o.value))
	case o.name == "pty":
		l.notes = append(l.notes, "the tasks get no terminal; for one, use kubectl mpigpu shell")
	case !slices.Contains(l.ignored, o.String()):
		l.ignored = append(l.ignored, o.String())
	}
	return nil
}

func nodeRange(o option) (least, most int, err error) {
	low, high, isRange := strings.Cut(o.value, "-")
	if least, err = (option{o.name, low}).number(1); err != nil || !isRange {
		return least, 0, err
	}
	most, err = option{o.name, high}.number(least)
	return least, most, err
}

// gpuCount reads [TYPE:]COUNT. The job has its GPUs already, so their type is of no account.
func gpuCount(o option) (int, error) {
	return option{o.name, o.value[strings.LastIndex(o.value, ":")+1:]}.number(0)
}

// gresGPUs finds gpu[:TYPE][:COUNT] in a list of resources.
func gresGPUs(o option) (int, error) {
	for item := range strings.SplitSeq(strings.ToLower(o.value), ",") {
		parts := strings.Split(item, ":")
		if parts[0] != "gpu" {
			continue
		}
		count, err := gpuCount(option{o.name, item})
		if isType := strings.Trim(parts[len(parts)-1], "-0123456789") != ""; err != nil && len(parts) < 3 && isType {
			return 1, nil
		}
		return count, err
	}
	if o.value == "" {
		return 0, errors.New("--gres needs a value")
	}
	return 0, nil
}

// exports reads --export. Whatever it says, a task has its own container's variables.
func exports(list string, job step.Job) caller.Changes {
	var all, named caller.Changes
	for item := range strings.SplitSeq(list, ",") {
		switch value, set := environ.Lookup(job.Env, item); {
		case strings.EqualFold(item, "ALL"):
			all = caller.Diff(job.Worker, job.Env)
		case strings.Index(item, "=") > 0:
			named.Set = append(named.Set, item)
		case set:
			named.Set = append(named.Set, caller.Diff(job.Worker, []string{item + "=" + value}).Set...)
		}
	}
	all.Set = append(all.Set, named.Set...)
	return all
}
