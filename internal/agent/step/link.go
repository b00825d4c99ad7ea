package step

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	gossh "golang.org/x/crypto/ssh"

	"mpigpu.dev/mpigpu/internal/agent/jobfiles"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
)

// inputChunk is the most input that goes into one order.
const inputChunk = 16 << 10

// link is the conductor's connection to one keeper. It lasts as long as the process.
type link struct {
	host    string
	session *gossh.Session
	orders  *sender[order]
	events  *gob.Decoder
	// taken has the answer to an order with input. It closes with the link.
	taken chan struct{}
}

// connect starts the keepers, and returns when all are ready. They stop when ctx ends.
func connect(ctx context.Context, job Job, workers []int, assign func(node int) assignment) ([]*link, error) {
	dialer, err := ssh.NewDialer(job.Dir, job.Plan.Port)
	if err != nil {
		return nil, err
	}
	links, errs := make([]*link, len(workers)), make([]error, len(workers))
	var all sync.WaitGroup
	for node, worker := range workers {
		l, a := &link{host: job.Plan.Host(worker), taken: make(chan struct{}, 1)}, assign(worker)
		links[node] = l
		all.Go(func() {
			client, err := dialer.DialPatiently(ctx, worker, job.Roster[worker])
			if err == nil {
				err = l.start(ctx, client, a)
			}
			if err != nil {
				errs[node] = fmt.Errorf("starting tasks on %s: %w", l.host, err)
			}
		})
	}
	all.Wait()
	return links, cmp.Or(errs...)
}

func (l *link) start(ctx context.Context, client *gossh.Client, a assignment) (err error) {
	if l.session, err = client.NewSession(); err != nil {
		return err
	}
	l.session.Stderr = os.Stderr
	in, err := l.session.StdinPipe()
	if err != nil {
		return err
	}
	out, err := l.session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := l.session.Start(jobfiles.RemoteAgent(CommandKeep)); err != nil {
		return err
	}
	l.orders, l.events = newSender[order](in), gob.NewDecoder(out)
	if l.orders.encoder.Encode(a) != nil || l.events.Decode(new(event)) != nil {
		return cmp.Or(l.session.Wait(), io.ErrUnexpectedEOF) // It has said why.
	}
	context.AfterFunc(ctx, func() {
		l.orders.mu.Lock()
		defer l.orders.mu.Unlock()
		_ = in.Close() // It fails if the keeper has gone already.
	})
	return nil
}

// listen writes the tasks' output and passes on their ends, until the keeper has ended. If either of them is
// lost, it calls stop.
func (l *link) listen(outputs outputs, ends chan<- event, stop func()) {
	defer stop()
	defer close(l.taken)
	for {
		var e event
		if l.events.Decode(&e) != nil {
			break
		}
		switch e.Kind {
		case inputTaken:
			l.taken <- struct{}{}
		case wroteOutput, wroteError:
			if outputs.write(e) != nil {
				stop()
			}
		default:
			outputs.flush(e.Rank)
			ends <- e
		}
	}
	if err := l.session.Wait(); err != nil {
		log.Printf("lost the tasks on %s: %v", l.host, err)
	}
}

// feed sends the input to every keeper, no faster than the slowest takes it.
func feed(input io.Reader, links []*link) {
	buffer := make([]byte, inputChunk)
	for {
		n, err := input.Read(buffer)
		if n > 0 {
			for _, l := range links {
				l.orders.send(order{Input: buffer[:n]})
			}
			for _, l := range links {
				<-l.taken
			}
		}
		if err != nil {
			break
		}
	}
	for _, l := range links {
		l.orders.send(order{EndOfInput: true})
	}
}
