package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Event is what a rank notes in its job's ledger.
type Event string

// The events. A rank that is killed notes nothing.
const (
	Start Event = "start"
	Beat  Event = "beat"
	// Finish precedes the exit code 0.
	Finish Event = "finish"
	// Fail precedes a failure that the job was meant to have.
	Fail Event = "fail"
	// Synced follows the fsync of a checkpoint.
	Synced Event = "synced"
	// Intact says that a starting rank found every checkpoint that had been synced, and Lost that one was missing or wrong.
	Intact Event = "intact"
	Lost   Event = "lost"
)

// Entry is a line of a ledger.
type Entry struct {
	Time    time.Time
	Attempt int32
	Rank    int32
	Event   Event
	// Sum and File are the SHA-256 and the name of the checkpoint that was Synced.
	Sum, File string
}

// Ledger is what a job's ranks did, in order and in their own words. The operator has no part in it.
type Ledger []Entry

// ParseLedger reads what rank.sh wrote. It leaves out a last line that is still being written.
func ParseLedger(text string) (Ledger, error) {
	var ledger Ledger
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		var (
			e       Entry
			seconds float64
		)
		_, err := fmt.Sscanln(line, &seconds, &e.Attempt, &e.Rank, &e.Event)
		if e.Event == Synced {
			_, err = fmt.Sscanln(line, &seconds, &e.Attempt, &e.Rank, &e.Event, &e.Sum, &e.File)
		}
		if err != nil {
			return nil, fmt.Errorf("the line %q: %w", line, err)
		}
		e.Time = time.UnixMilli(int64(seconds * 1000))
		ledger = append(ledger, e)
	}
	return ledger, nil
}

// Of returns an attempt's entries.
func (l Ledger) Of(attempt int32) Ledger {
	return slices.DeleteFunc(slices.Clone(l), func(e Entry) bool { return e.Attempt != attempt })
}

// With returns the entries of an event.
func (l Ledger) With(event Event) Ledger {
	return slices.DeleteFunc(slices.Clone(l), func(e Entry) bool { return e.Event != event })
}

// Ranks counts the ranks that have noted an event.
func (l Ledger) Ranks(event Event) int32 {
	ranks := map[int32]bool{}
	for _, e := range l {
		if e.Event == event {
			ranks[e.Rank] = true
		}
	}
	return int32(len(ranks))
}

// LastAttempt returns the highest attempt that has run, or 0.
func (l Ledger) LastAttempt() int32 {
	var last int32
	for _, e := range l {
		last = max(last, e.Attempt)
	}
	return last
}

// failures counts the attempts that failed as they were meant to.
func (l Ledger) failures() int32 {
	var count int32
	for _, e := range l {
		if e.Event == Fail {
			count++
		}
	}
	return count
}
