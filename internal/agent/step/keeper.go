package step

import (
	"context"
	"encoding/gob"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/agent/witness"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/environ"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// keeper runs a step's tasks on one worker.
type keeper struct {
	assignment

	job       Job
	env       []string
	processes *process.Supervisor
	events    *sender[event]
	tasks     []*task

	// closed ends when no more tasks are to start.
	closed context.Context
	shut   context.CancelFunc
	// held says that the worker is ending its processes itself. They then get their grace, whatever else happens.
	held atomic.Bool
	// cancelled says that the user has asked the tasks to end. MPI must not hurry them.
	cancelled atomic.Bool
	// verdict is stopped or dropped, once the keeper is ending the tasks.
	verdict atomic.Pointer[eventKind]
}

// Keep serves a conductor on the standard streams, until the step is over.
func Keep(ctx context.Context, dir contract.Dir) error {
	signal.Notify(make(chan os.Signal, 1), append(passedOn, syscall.SIGPIPE)...) // Ignoring them would be inherited.
	k, orders := &keeper{events: newSender[event](os.Stdout)}, gob.NewDecoder(os.Stdin)
	k.closed, k.shut = context.WithCancel(ctx)
	if err := orders.Decode(&k.assignment); err != nil {
		return fmt.Errorf("reading the step: %w", err)
	}
	if err := k.prepare(dir); err != nil {
		return err
	}
	if k.MPI != "" {
		if err := os.MkdirAll(dir.Steps(), 0o700); err != nil {
			return err
		}
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: seatSocket(dir, k.Name), Net: "unix"})
		if err != nil {
			return err
		}
		defer listener.Close()
		go k.admit(listener)
	}
	k.events.send(event{Kind: ready})

	var running sync.WaitGroup
	for _, t := range k.tasks {
		running.Go(func() { k.events.send(k.run(ctx, t)) })
	}
	k.obey(orders)
	k.shut()
	if k.busy() { // Else what the tasks have left behind, such as a daemon, may stay until the job ends.
		k.stop(stopped, stopGrace)
	}
	running.Wait()
	return nil
}

func (k *keeper) prepare(dir contract.Dir) (err error) {
	if k.job, err = ReadJob(dir); err != nil {
		return err
	}
	k.Caller.Adopt()
	if err := os.Chdir(k.Folder); err != nil {
		folder, _ := os.Getwd()
		log.Printf("%s: %v; its tasks start in %s", k.job.Plan.Host(k.job.Worker.Index), err, folder)
		k.Folder = folder
	}
	k.env = environ.With(k.Caller.Env.Apply(k.job.Env), "PWD", k.Folder)
	if err := process.AdoptPath(k.env); err != nil {
		return err
	}
	for _, assigned := range k.Tasks {
		k.tasks = append(k.tasks, newTask(assigned))
	}
	if k.processes, err = process.NewSupervisor(); err != nil {
		return err
	}
	worker, err := witness.Dial(dir)
	if err != nil {
		return err
	}
	return worker.OnHold(func() {
		k.held.Store(true)
		k.processes.BePatient()
		k.shut()
	})
}

// admit gives each seat to its task.
func (k *keeper) admit(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		if s, err := receiveSeat(conn); err != nil {
			k.stop(dropped, 0)
		} else if !k.seat(s) {
			log.Printf("mpiexec started a rank on %s that was not meant for it", k.job.Plan.Host(k.job.Worker.Index))
			k.stop(dropped, 0)
		}
	}
}

func (k *keeper) seat(s *seat) bool {
	place, told := mpi.Named(k.MPI).Place(s.getenv)
	local := slices.IndexFunc(k.tasks, func(t *task) bool { return t.Rank == place.Rank })
	if !told || local < 0 || local >= len(k.tasks) || len(k.tasks[local].seated) > 0 {
		return false
	}
	k.tasks[local].seated <- s
	return true
}

// obey returns when the conductor has hung up.
func (k *keeper) obey(orders *gob.Decoder) {
	for {
		var o order
		switch err := orders.Decode(&o); {
		case err != nil:
			return
		case o.Failure:
			go k.answerFailure()
		case o.Signal != 0:
			if endsStep(o.Signal) {
				k.cancelled.Store(true)
				k.shut()
			}
			k.processes.Signal(o.Signal)
		default:
			go k.distribute(o) // The next one comes only after its answer.
		}
	}
}

func (k *keeper) distribute(o order) {
	for _, t := range k.tasks {
		t.offer(o)
	}
	if !o.EndOfInput {
		k.events.send(event{Kind: inputTaken})
	}
}

// answerFailure ends the tasks if the step says so, or as soon as one turns out to be an MPI program. It
// would wait for ever for a rank that has died before MPI_Init, of which not every mpiexec takes notice.
func (k *keeper) answerFailure() {
	for time.Sleep(lastWords); k.busy() && !k.cancelled.Load(); time.Sleep(lastWords) {
		if k.KillOnFailure || anyLoadsMPI() {
			k.stop(stopped, stopGrace)
			return
		}
	}
}

var mpiLibrary = regexp.MustCompile(`/libmpi(ch)?[._]`)

func anyLoadsMPI() (found bool) {
	process.Walk(process.Descendants(), func(n *process.Node) {
		if !found {
			mapped, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", n.PID)) // It may just have ended.
			found = mpiLibrary.Match(mapped)
		}
	})
	return found
}

func (k *keeper) busy() bool {
	for _, t := range k.tasks {
		if t.over.Err() == nil {
			return true
		}
	}
	return false
}

// stop ends every process of the step here.
func (k *keeper) stop(verdict eventKind, grace time.Duration) {
	if k.held.Load() {
		return
	}
	first := k.verdict.CompareAndSwap(nil, &verdict)
	k.shut()
	if first {
		k.processes.Stop(grace)
	}
}
