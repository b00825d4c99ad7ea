package step

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/lines"
	"mpigpu.dev/mpigpu/internal/contract"
)

// The worker's log takes logBurst bytes of its ranks' output at once, and logRate a second after that.
const (
	logBurst = 1 << 20
	logRate  = 128 << 10
)

// workerLog is a copy of the ranks' output, in which each line says whose it is. It is the launcher's log that
// has everything, so this one leaves out what would slow a rank.
type workerLog struct {
	out io.Writer
	now func() time.Time

	// mu guards all below.
	mu     sync.Mutex
	queue  bytes.Buffer
	credit float64
	spent  time.Time
	// written closes when the queue has been written. It is nil while nothing is.
	written chan struct{}
}

// admit reports whether there is room for so many bytes.
func (l *workerLog) admit(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	l.credit, l.spent = min(l.credit+now.Sub(l.spent).Seconds()*logRate, logBurst), now
	if l.credit < float64(n) || l.queue.Len() > logBurst {
		return false
	}
	l.credit -= float64(n)
	return true
}

// send has the queue written, by a goroutine that lasts no longer than that.
func (l *workerLog) send() {
	if l.written != nil || l.queue.Len() == 0 {
		return
	}
	l.written = make(chan struct{})
	go func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for l.queue.Len() > 0 {
			text := l.queue.Bytes()
			l.queue = bytes.Buffer{}
			l.mu.Unlock()
			_, _ = l.out.Write(text) // There is nowhere else to complain.
			l.mu.Lock()
		}
		close(l.written)
		l.written = nil
	}()
}

func (l *workerLog) wait() {
	l.mu.Lock()
	written := l.written
	l.mu.Unlock()
	if written != nil {
		<-written
	}
}

// Write queues whole lines.
func (l *workerLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.send()
	if l.queue.Len() > 4*logBurst {
		return len(p), nil // Only the updates of progress bars, which need no admission, can fill it so far.
	}
	return l.queue.Write(p)
}

// rankLog is one stream's way into a workerLog.
type rankLog struct {
	log     *workerLog
	lines   lines.Log
	leftOut int
}

func (l *workerLog) of(rank int) *rankLog {
	return &rankLog{log: l, lines: lines.Log{Out: l, Label: contract.RankPrefix(rank)}}
}

func (r *rankLog) Write(p []byte) (int, error) {
	// Few updates of a progress bar reach the log, so a fast one must not use up the room for other ranks' lines.
	ends := bytes.Count(p, []byte("\n"))
	if update := ends == 0 && bytes.IndexByte(p, '\r') >= 0; !update && !r.log.admit(len(p)+ends*len(r.lines.Label)) {
		r.leftOut += len(p)
		return len(p), nil
	}
	if r.leftOut > 0 {
		r.finish()
	}
	return r.lines.Write(p)
}

// finish passes on what is held back.
func (r *rankLog) finish() {
	r.lines.Flush()
	if r.leftOut > 0 {
		fmt.Fprintf(&r.lines, "mpigpu: %d bytes are left out here; the job's log has them\n", r.leftOut)
		r.leftOut = 0
	}
}
