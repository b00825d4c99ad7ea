package worker

import (
	"sync/atomic"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/broadcast"
	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
	"mpigpu.dev/mpigpu/internal/contract"
)

// requeueDelay lets scontrol return, and a script print its last line, before the work gets SIGTERM.
const requeueDelay = 200 * time.Millisecond

// run is what a worker knows of the work as a whole.
type run struct {
	start   atomic.Pointer[time.Time]
	requeue atomic.Pointer[contract.Outcome]
}

func (r *run) noteStart() { r.start.CompareAndSwap(nil, new(time.Now())) }

func (r *run) requeueAsked() contract.Outcome {
	if outcome := r.requeue.Load(); outcome != nil {
		return *outcome
	}
	return ""
}

// withStart adds to a worker's last report whether the work has started, which the operator needs if the launcher is lost.
func (w *worker) withStart(report contract.Report) contract.Report {
	if w.sessions.Load() > 0 {
		w.run.noteStart()
	}
	if start := w.run.start.Load(); start != nil {
		report.StartTime = *start
	} else {
		report.Unstarted = true
	}
	return report
}

// standInCall returns what serves a command of scontrol or sbcast, or nil for any other.
func (w *worker) standInCall(command string) call {
	switch command {
	case control.RequeueCommand:
		return w.requeueCall(contract.Requeued)
	case control.RequeueHoldCommand:
		return w.requeueCall(contract.RequeuedAndHeld)
	case control.BroadcastCommand:
		return func(sbcast ssh.Peer, _ func(string)) error { return broadcast.Receive(sbcast.In) }
	default:
		return nil
	}
}

// requeueCall raises the alarm. The request is in the worker's account too, as the script may exit before the alarm arrives.
func (w *worker) requeueCall(outcome contract.Outcome) call {
	return func(ssh.Peer, func(string)) error {
		if w.run.requeue.CompareAndSwap(nil, &outcome) {
			time.AfterFunc(requeueDelay, func() { w.alarm(contract.Report{Outcome: outcome}) })
		}
		return nil
	}
}
