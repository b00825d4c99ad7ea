package step

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// conductor runs one step.
type conductor struct {
	job   Job
	spec  Spec
	name  string
	tasks []Task
	// launcher has no Path if the step needs none.
	launcher mpi.Launcher

	links   []*link
	mpiexec *mpiexec
	outcome outcome
}

func (c *conductor) run(ctx context.Context) (int, error) {
	outputs, err := openOutputs(c.job.Plan, c.spec)
	if err != nil {
		return 0, err
	}
	input, err := c.spec.openInput()
	if err != nil {
		return 0, err
	}
	signals := watchSignals()

	// A step that is over early leaves its keepers no input, which ends them.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var workers []int
	for _, t := range c.tasks {
		workers = append(workers, t.Worker)
	}
	if c.links, err = connect(ctx, c.job, slices.Compact(slices.Sorted(slices.Values(workers))), c.assignment); err != nil {
		return 0, err
	}
	if c.launcher.Path != "" {
		if c.mpiexec, err = startMPIExec(c.job, c.launcher, workers, c.name); err != nil {
			return 0, err
		}
	}
	go feed(input, c.links)

	ends := make(chan event)
	var listeners sync.WaitGroup
	for _, l := range c.links {
		listeners.Go(func() { l.listen(outputs, ends, cancel) })
	}
	go func() {
		listeners.Wait()
		close(ends)
	}()
	c.conduct(ends, signals, cancel)
	return c.outcome.code(c.mpiexec.finish()), nil
}

func (c *conductor) assignment(worker int) assignment {
	a := assignment{Name: c.name, Folder: c.spec.Folder, KillOnFailure: c.spec.KillOnFailure}
	a.Caller = caller.Capture(c.job.Worker, c.job.Env)
	a.Caller.Env = c.spec.Env
	if c.launcher.Path != "" {
		a.MPI = c.launcher.Family().Name()
	}
	for rank, t := range c.tasks {
		if t.Worker != worker {
			continue
		}
		t.Env.Set = append(t.Env.Set, fmt.Sprint("MPIGPU_RANK=", rank), fmt.Sprint("MPIGPU_SIZE=", len(c.tasks)), fmt.Sprint("MPIGPU_LOCAL_RANK=", t.Binding.Local))
		if a.MPI == "" && c.job.Worker.MPI == (mpi.OpenMPI4{}).Name() {
			// With this and no mpiexec, a program of Open MPI 4 would look for Slurm's PMI, and abort.
			t.Env.Set = slices.DeleteFunc(t.Env.Set, func(entry string) bool { return strings.HasPrefix(entry, "SLURM_STEP_ID=") })
		}
		a.Tasks = append(a.Tasks, assignedTask{Task: t, Rank: rank, ReadsInput: c.spec.readsInput(rank)})
	}
	return a
}

// conduct returns when every keeper has ended. stop makes them.
func (c *conductor) conduct(ends <-chan event, signals <-chan os.Signal, stop func()) {
	running, mpiEnded, cancelled := len(c.tasks), c.mpiexec.ended(), false
	for {
		select {
		case end, open := <-ends:
			if !open {
				c.outcome.unaccounted = running > 0
				return
			}
			if c.outcome.add(end) {
				c.blame(end, cancelled)
			}
			if end.Kind == dropped && !cancelled {
				time.AfterFunc(lastWords, stop) // The world is broken, and other tasks may be waiting for their seats.
			}
			if running--; running == 0 {
				stop()
			}
		case <-mpiEnded:
			// Tasks that it has not seated never will be. The others are just telling of their end.
			mpiEnded = nil
			if c.mpiexec.finish() != 0 && running > 0 {
				c.outcome.add(event{Kind: dropped})
			}
			time.AfterFunc(lastWords, stop)
		case received := <-signals:
			sig, _ := received.(syscall.Signal)
			c.tell(order{Signal: sig})
			if endsStep(sig) {
				if cancelled {
					stop()
				}
				cancelled, c.outcome.signal = true, sig
				c.mpiexec.mute()
				time.AfterFunc(c.job.Plan.Grace, stop)
			}
		}
	}
}

// blame deals with the step's first failure.
func (c *conductor) blame(end event, cancelled bool) {
	if end.Kind == exited && !cancelled {
		c.mpiexec.mute() // It knows only that a seat has left.
		log.Printf("task %d on %s %s", end.Rank, c.job.Plan.Host(c.tasks[end.Rank].Worker), end.Exit)
		c.tell(order{Failure: true})
	}
}

func (c *conductor) tell(o order) {
	for _, l := range c.links {
		l.orders.send(o)
	}
}

// watchSignals returns the signals to pass on to the tasks.
func watchSignals() <-chan os.Signal {
	// A closed pipe, and a terminal that is read from the background, are then errors like any other.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signal.Ignore(syscall.SIGTTIN)
	signals := make(chan os.Signal, 8)
	for _, sig := range passedOn {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	return signals
}

var passedOn = []os.Signal{
	syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
}
