package step

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/monitor"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// coordinator runs one step.
type coordinator struct {
	job     Job
	spec    Spec
	name    string
	purpose purpose
	// family and mpiexec are nil if the tasks form no world, and if the step was adopted.
	family  mpi.Family
	mpiexec *mpiexec
	// These are as in an assignment.
	mirrored, guarded, mpiBinds bool
	cpusPerRank                 int
	// streamsOf names, as /proc does, the process whose output the step's is.
	streamsOf string

	links   []*link
	outcome outcome
	// stop ends the node runners, and so the tasks that still run.
	stop context.CancelFunc
	// said has the ranks whose failure is in the log.
	said []int
}

func newCoordinator(job Job, spec Spec, purpose purpose) *coordinator {
	return &coordinator{
		job: job, spec: spec, name: newName(), purpose: purpose, streamsOf: "self",
		outcome: outcome{size: len(spec.Tasks), killOnFailure: spec.KillOnFailure, afterFirstExit: spec.AfterFirstExit},
	}
}

// adopted reports whether the step's mpirun was called by its path.
func (c *coordinator) adopted() bool { return c.purpose == forMPIRun && c.mpiexec == nil }

// placeholder is the command that mpiexec starts for each rank.
func (c *coordinator) placeholder() []string {
	return []string{c.job.Dir.Placeholder(), argStep + c.name}
}

func (c *coordinator) run(ctx context.Context) (int, error) {
	defer os.RemoveAll(c.mpiFolder())
	outputs, err := openOutputs(c.job.Plan, c.spec)
	if err != nil {
		return 0, err
	}
	input, err := c.spec.openInput()
	if err != nil {
		return 0, err
	}
	worker, err := monitor.Dial(c.job.Dir, func() {})
	if err != nil {
		return 0, err
	}
	defer worker.Close()
	worker.Began(c.adopted())

	// The placeholders wait for their node runners, so that both can start at once.
	signals := watchSignals()
	if err := c.mpiexec.start(c.mirrored); err != nil {
		return 0, err
	}
	defer c.mpiexec.kill()
	signal.Ignore(syscall.SIGTTIN) // Reading a terminal from the background is then an error like any other.
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	if c.links, err = connect(ctx, c.job, c.assignments(worker)); err != nil {
		return 0, err
	}

	events := make(chan event)
	var listeners sync.WaitGroup
	for _, l := range c.links {
		listeners.Go(func() { l.listen(outputs, events, c.stop) })
	}
	go func() {
		listeners.Wait()
		close(events)
	}()
	c.follow(events, signals, sync.OnceFunc(func() { go feed(input, readers(c.links, c.spec.Input)) }))

	code, cause := c.conclude(c.awaitMPIExec(signals))
	if cause != nil {
		c.say(*cause)
		worker.Failed(control.StepFailure{Code: code, Report: *cause, IsCommand: c.purpose == forCommand})
	}
	return code, nil
}

// assignments returns one for each of the step's workers. An mpirun may place ranks on any.
func (c *coordinator) assignments(worker *monitor.Client) map[int]assignment {
	common := assignment{
		Name: c.name, Purpose: c.purpose, Folder: c.spec.Folder, Size: len(c.spec.Tasks), Input: c.spec.Input,
		Placeholders: c.mpiexec != nil || c.purpose == forMPIRun, Mirrored: c.mirrored, Guarded: c.guarded, CPUsPerRank: c.cpusPerRank,
		MPIBinds: c.mpiBinds, Caller: caller.Capture(c.spec.Env),
	}
	if c.family != nil {
		common.MPI = c.family.Name()
	}
	// What a script has redirected stays out of the workers' logs, as it may be a secret.
	for i, fd := range []string{"1", "2"} {
		common.Logged[i] = c.spec.reachesCaller(i) && worker.LeadsToLog("/proc/"+c.streamsOf+"/fd/"+fd)
	}

	all := map[int]assignment{}
	if c.purpose != forTasks {
		for index := range c.job.Plan.Workers() {
			all[index] = common
		}
	}
	for rank, t := range c.spec.Tasks {
		if c.family == nil && c.job.Worker.Launcher.Family() == (mpi.OpenMPI4{}) {
			// With this and no mpiexec, a program of Open MPI 4 would look for Slurm's PMI, and abort.
			t.Env.Set = slices.DeleteFunc(slices.Clone(t.Env.Set), func(entry string) bool { return strings.HasPrefix(entry, "SLURM_STEP_ID=") })
		}
		a := common
		a.Tasks = append(all[t.Worker].Tasks, assignedTask{Task: t, Rank: rank})
		all[t.Worker] = a
	}
	return all
}

// follow returns when every node runner has ended.
func (c *coordinator) follow(events <-chan event, signals <-chan os.Signal, startInput func()) {
	var cutAt time.Time
	cut := time.NewTimer(math.MaxInt64)
	for mpiEnded := c.mpiexec.ended(); ; {
		select {
		case e, open := <-events:
			if !open {
				return
			}
			c.note(e)
			if c.outcome.started == c.outcome.size {
				startInput()
			}
			if c.outcome.running() == 0 {
				c.stop()
			} else if delay, must := c.outcome.mustCut(); must && (cutAt.IsZero() || delay < time.Until(cutAt)) {
				cutAt = time.Now().Add(delay)
				cut.Reset(delay)
			}
		case <-cut.C:
			if limit := c.spec.AfterFirstExit; limit > 0 && c.outcome.firstFailure() == nil {
				log.Printf("ending the other tasks, as the first ended %s ago; --wait sets that limit", limit)
			}
			c.stop()
		case <-mpiEnded:
			// Tasks that it has not started never will be. The others have lost their placeholders, and are ending.
			mpiEnded = nil
			if c.outcome.started == 0 {
				c.stop()
			}
			time.AfterFunc(settleDelay, c.stop)
		case received := <-signals:
			c.passOn(received)
		}
	}
}

// note adds an event to the outcome, and tells the user of a failure that the step may outlast.
func (c *coordinator) note(e event) {
	c.outcome.add(e)
	switch {
	case e.Kind == joined:
		c.mpiexec.noteWorld()
	case e.Kind == ended && (e.End.Failed || e.End.NoFinalize) && e.End.By == byItself:
		c.mpiexec.mute() // It knows only that a placeholder has left.
		if first := len(c.said) == 0; e.End.Failed && c.outcome.signal == 0 && (first && e.End.Blame <= own || e.End.Symptom == contract.OOMKill) {
			c.say(e.End.report(0))
		}
	}
}

// say names a failed rank, once. The launcher does that for a command.
func (c *coordinator) say(cause contract.Report) {
	end := cause.RankEnd()
	switch {
	case c.purpose == forCommand || end != nil && slices.Contains(c.said, end.Rank):
	case cause.Outcome == contract.Misplaced:
		log.Printf("%s: %s", c.job.Plan.Host(*cause.Worker), cause.Detail)
	default:
		c.said = append(c.said, end.Rank)
		noun := map[purpose]string{forTasks: "task", forMPIRun: "rank"}[c.purpose]
		log.Printf("%s %d on %s %s", noun, end.Rank, c.job.Plan.Host(end.Worker), end.Exit.Describe(end.Symptom))
	}
}

// passOn gives a signal to the tasks. The user's own mpiexec does that in its own way.
func (c *coordinator) passOn(received os.Signal) {
	sig, _ := received.(syscall.Signal)
	if c.mirrored {
		c.mpiexec.signal(sig)
	} else {
		for _, l := range c.links {
			l.orders.send(order{Signal: sig})
		}
	}
	if endsStep(sig) {
		if c.outcome.signal != 0 && !c.mirrored {
			c.stop()
		}
		c.outcome.signal = sig
		c.mpiexec.mute()
		time.AfterFunc(c.job.Plan.Grace, c.stop)
	}
}

// awaitMPIExec returns mpiexec's exit code. After a success it may still run the processes that the ranks have
// spawned, and a mirrored step's may still have output for a slow reader. Otherwise it has nothing left to do.
func (c *coordinator) awaitMPIExec(signals <-chan os.Signal) int {
	var overdue <-chan time.Time
	if c.purpose != forMPIRun && !c.outcome.succeeded() {
		overdue = time.After(mpiexecTimeout)
	}
	for c.mpiexec != nil {
		select {
		case <-c.mpiexec.ended():
			return c.mpiexec.exit.Code
		case <-overdue:
			return 1
		case received := <-signals:
			sig, _ := received.(syscall.Signal)
			c.mpiexec.signal(sig)
		}
	}
	return 0
}

// conclude returns the step's exit code, and the report of its first rank to fail, if one did.
func (c *coordinator) conclude(mpiexec int) (int, *contract.Report) {
	purpose := c.purpose
	if c.adopted() {
		purpose = forCommand // Its mpirun's code is not known, so the ranks alone decide.
	}
	code, cause := c.outcome.conclude(purpose, mpiexec)
	if cause == nil && mpiexec == 0 && c.mpiexec != nil && c.outcome.signal == 0 && c.outcome.started < len(c.spec.Tasks) {
		for _, l := range c.links {
			if started := len(l.ranks); started < l.tasks && !l.lost {
				detail := fmt.Sprintf("%d ranks started instead of %d", started, l.tasks)
				return 1, &contract.Report{Outcome: contract.Misplaced, Worker: &l.worker, Detail: detail}
			}
		}
	}
	return code, cause
}
