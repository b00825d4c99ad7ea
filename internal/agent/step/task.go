package step

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/contract"
)

// inputBacklog is how many chunks a task may leave unread before it holds up the input of the others.
const inputBacklog = 1024

// task is one of a keeper's.
type task struct {
	assignedTask

	seated chan *seat
	// input has what it is yet to read. A nil chunk is the end.
	input  chan []byte
	unread []byte
	over   context.Context
	end    context.CancelFunc
}

func newTask(assigned assignedTask) *task {
	t := &task{assignedTask: assigned, seated: make(chan *seat, 1), input: make(chan []byte, inputBacklog)}
	t.over, t.end = context.WithCancel(context.Background())
	return t
}

func (t *task) offer(o order) {
	if t.ReadsInput {
		select {
		case t.input <- o.Input:
		case <-t.over.Done():
		}
	}
}

// Read is the task's standard input.
func (t *task) Read(p []byte) (int, error) {
	if len(t.unread) == 0 && t.ReadsInput {
		t.unread = <-t.input
	}
	if len(t.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

// stream is a task's output or errors.
type stream struct {
	events *sender[event]
	kind   eventKind
	rank   int
}

func (s stream) Write(p []byte) (int, error) {
	s.events.send(event{Kind: s.kind, Rank: s.rank, Data: p})
	return len(p), nil
}

// run returns the event of the task's end.
func (k *keeper) run(ctx context.Context, t *task) event {
	defer t.end()
	command := process.Command{
		Env: binding.ReadMachine(k.job.Plan, k.job.Worker.Index).Bind(t.Binding, t.Env.Apply(k.env)).Env, Argv: slices.Clone(t.Argv), Stdin: t,
		Stdout: stream{k.events, wroteOutput, t.Rank}, Stderr: stream{k.events, wroteError, t.Rank},
	}
	if k.MPI != "" {
		select {
		case s := <-t.seated:
			command.Env, command.Extra = s.variables(k.job.Env, command.Env).Apply(command.Env), s.files
			command.Started = func(int) { s.closeFiles() }
			go k.watch(t, s)
		case <-k.closed.Done():
		}
	}
	end := event{Kind: stopped, Rank: t.Rank}
	if k.closed.Err() == nil {
		end.Kind, end.Exit = exited, k.execute(ctx, command)
	}
	if verdict := k.verdict.Load(); verdict != nil {
		end.Kind = *verdict
	}
	return end
}

func (k *keeper) execute(ctx context.Context, command process.Command) (exit contract.Exit) {
	path, err := findProgram(command.Argv[0], k.Folder)
	if err == nil {
		if _, err := process.LookPath(command.Argv[0]); err != nil {
			command.Argv[0] = path
		}
		if exit, err = k.processes.Run(ctx, command); err == nil {
			return exit
		}
	}
	if k.closed.Err() == nil {
		fmt.Fprintf(command.Stderr, "mpigpu: %s: %v\n", k.job.Plan.Host(k.job.Worker.Index), err)
	}
	return contract.Exit{Code: process.CodeOf(err)}
}

// watch ties a task and its seat together. MPI kills the seats for an MPI_Abort, and does the same when a seat
// leaves whose task has not called MPI_Finalize. The seat lingers so that the task's own end is heard of first.
func (k *keeper) watch(t *task, s *seat) {
	context.AfterFunc(t.over, func() {
		if time.Sleep(lastWords); !k.held.Load() && !k.cancelled.Load() {
			_ = s.conn.Close() // It may have been killed.
		}
	})
	if s.await(); t.over.Err() == nil {
		k.stop(dropped, 0)
	}
}
