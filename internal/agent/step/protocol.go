package step

import (
	"encoding/gob"
	"io"
	"sync"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/caller"
	"mpigpu.dev/mpigpu/internal/contract"
)

// The conductor sends a keeper one assignment, then orders, and ends its input to end the step. The keeper
// sends events. They are gobs, since JSON would change arguments that are not UTF-8.

// CommandKeep is the agent's subcommand for Keep.
const CommandKeep = "step"

const (
	// lastWords is how long the other tasks get, after one has failed, to say what they saw.
	lastWords = time.Second
	// stopGrace is the time between SIGTERM and SIGKILL for the tasks of a step that is cut short.
	stopGrace = 2 * time.Second
)

type assignment struct {
	// Name is that of the step's folder on each worker.
	Name   string
	Folder string
	Caller caller.State
	Tasks  []assignedTask
	// MPI names the family that will start a seat for each task, if any will.
	MPI           string
	KillOnFailure bool
}

type assignedTask struct {
	Task

	Rank       int
	ReadsInput bool
}

// order has one field set.
type order struct {
	// Input is answered by inputTaken.
	Input      []byte
	EndOfInput bool
	Signal     syscall.Signal
	// Failure says that some task of the step has failed.
	Failure bool
}

type eventKind int

const (
	// ready says that the keeper awaits its seats.
	ready eventKind = iota
	inputTaken
	wroteOutput
	wroteError
	// exited is the end of a task by itself, stopped its end on an order, and dropped its end by MPI's decision.
	exited
	stopped
	dropped
)

type event struct {
	Kind eventKind
	Rank int
	Data []byte
	Exit contract.Exit
}

// sender is one direction of a connection, for several goroutines.
type sender[T order | event] struct {
	mu      sync.Mutex
	encoder *gob.Encoder
}

func newSender[T order | event](to io.Writer) *sender[T] {
	return &sender[T]{encoder: gob.NewEncoder(to)}
}

// send ignores errors. Each end learns that the other has gone by reading.
func (s *sender[T]) send(message T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.encoder.Encode(message)
}

// endsStep is true of the signals by which a user cancels a step.
func endsStep(sig syscall.Signal) bool { return sig == syscall.SIGTERM || sig == syscall.SIGINT }
