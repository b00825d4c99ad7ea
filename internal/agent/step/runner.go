package step

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/agent/monitor"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
)

// runner runs a step's tasks on one worker.
type runner struct {
	assignment

	job       Job
	env       []string
	machine   binding.Machine
	processes *process.Supervisor
	events    *sender[event]
	log       workerLog

	// mu guards tasks and closed, and is held while a task starts.
	mu    sync.Mutex
	tasks []*task
	// closed says that no more tasks are to start.
	closed  bool
	running sync.WaitGroup
	// held says that the worker is ending its processes itself, and cancelled that the user has asked the
	// tasks to end. Either way they get their grace, and MPI must not hurry them.
	held, cancelled atomic.Bool
}

// RunNode is the node runner. It serves a coordinator on the standard streams, until the step is over.
func RunNode(ctx context.Context, dir contract.Dir) error {
	signal.Notify(make(chan os.Signal, 1), append(passedOn, syscall.SIGPIPE)...) // Ignoring them would be inherited.
	r, orders := &runner{events: newSender[event](os.Stdout)}, gob.NewDecoder(os.Stdin)
	if err := orders.Decode(&r.assignment); err != nil {
		return fmt.Errorf("reading the step: %w", err)
	}
	if err := r.prepare(dir); err != nil {
		return err
	}
	worker, err := monitor.Dial(dir, func() {
		r.held.Store(true)
		r.processes.BePatient()
		r.close()
	})
	if err != nil {
		return err
	}
	r.log = workerLog{out: worker, now: time.Now}
	if len(r.Tasks) > 0 {
		worker.HasTasks()
	}
	r.send(event{Kind: ready})

	if r.Placeholders {
		listener, err := listenForPlaceholders(dir, r.Name)
		if err != nil {
			return err
		}
		defer listener.Close()
		go r.admit(ctx, listener)
	} else {
		for _, assigned := range r.Tasks {
			r.start(ctx, r.planned(assigned))
		}
	}
	r.obey(orders)
	if !r.stop() {
		return errors.New("a process has outlived SIGKILL")
	}
	r.running.Wait()
	for _, t := range r.tasks {
		t.placeholder.release(t.end.Exit, r.Mirrored)
	}
	r.log.wait()
	return nil
}

func (r *runner) prepare(dir contract.Dir) (err error) {
	if r.job, err = ReadJob(dir); err != nil {
		return err
	}
	r.Caller.Adopt()
	if r.Purpose != forTasks {
		r.Folder, _ = os.Getwd() // If it is gone, the tasks will say so.
	} else if _, err := os.Stat(r.Folder); err != nil {
		r.Folder, _ = os.Getwd()
		log.Printf("%s: %v; its tasks start in %s", r.job.Plan.Host(r.job.Worker.Index), err, r.Folder)
	}
	r.env = environ.With(r.Caller.Env.Apply(r.job.Env), "PWD", r.Folder)
	var requests []binding.Request
	for _, t := range r.Tasks {
		requests = append(requests, t.Binding)
	}
	r.machine = binding.ReadMachine(r.job.Plan, r.job.Worker).ForStep(requests)
	r.processes, err = process.NewSupervisor()
	return err
}

func (r *runner) send(e event) {
	e.Sent = time.Now()
	r.events.send(e)
}

// admit starts the task of each placeholder that comes.
func (r *runner) admit(ctx context.Context, listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		p, err := receivePlaceholder(conn)
		if err != nil {
			continue // MPI has killed it, and so is ending the step.
		}
		t, err := r.taskOf(p)
		if err != nil {
			r.send(event{Kind: ended, End: taskEnd{Worker: r.job.Worker.Index, Failed: true, Blame: certain, Outcome: contract.Misplaced, Detail: err.Error()}})
			continue
		}
		r.start(ctx, t)
	}
}

// start returns when the task's process is there, or never will be.
func (r *runner) start(ctx context.Context, t *task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.input = make(chan []byte, inputBacklog)
	t.over, t.markOver = context.WithCancel(context.WithoutCancel(ctx))
	if r.closed {
		t.endedBy(r.ender())
	}
	r.tasks = append(r.tasks, t)
	r.send(event{Kind: started, Rank: t.place.Rank, Size: t.place.Size})
	begun := make(chan struct{})
	run := func() { r.run(ctx, t, sync.OnceFunc(func() { close(begun) })) }
	if r.closed {
		go run() // The node runner may be waiting for the others already.
	} else {
		r.running.Go(run)
	}
	<-begun
}

// close lets no more tasks start, and returns those that have.
func (r *runner) close() []*task {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return slices.Clone(r.tasks)
}

// ender is who is ending the tasks, once the node runner is closed.
func (r *runner) ender() ender {
	if r.held.Load() {
		return byWorker
	}
	return byStep
}

// obey returns when the coordinator has hung up.
func (r *runner) obey(orders *gob.Decoder) {
	for {
		var o order
		switch err := orders.Decode(&o); {
		case err != nil:
			return
		case o.Signal != 0:
			if endsStep(o.Signal) {
				r.cancelled.Store(true)
				r.close()
			}
			r.processes.Signal(o.Signal)
		default:
			go r.distribute(o.Input) // The next chunk comes only after the answer.
		}
	}
}

func (r *runner) distribute(chunk []byte) {
	r.mu.Lock()
	tasks := slices.Clone(r.tasks)
	r.mu.Unlock()
	for _, t := range tasks {
		if t.readsInput && !r.adopted() {
			t.offer(chunk)
		}
	}
	r.send(event{Kind: inputTaken})
}

// stop ends the tasks that still run, with every other process of the step here, and reports whether all are
// dead. If all tasks have ended, what they have left behind, such as a daemon, may stay until the job ends.
func (r *runner) stop() bool {
	running := slices.DeleteFunc(r.close(), func(t *task) bool { return t.over.Err() != nil })
	if len(running) == 0 || r.held.Load() {
		return true
	}
	for _, t := range running {
		t.endedBy(byStep)
	}
	return r.processes.Stop(stopGrace)
}

// adopted reports whether the step's mpirun was called by its path. That then passes the input on itself.
func (a assignment) adopted() bool { return a.Purpose == forMPIRun && a.MPI == "" }
