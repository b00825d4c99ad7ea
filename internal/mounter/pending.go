//go:build linux

package mounter

import "sync"

// pendingMounts counts the mounts that have been asked for and are not served yet. A pod may ask for
// all of its volumes before it serves any, so the plugin takes requests until there are none. If it
// stopped between two of them, the first mount would time out while the pod waited for the second.
type pendingMounts struct {
	changed *sync.Cond
	count   int
	closed  bool
}

func newPendingMounts() *pendingMounts { return &pendingMounts{changed: sync.NewCond(&sync.Mutex{})} }

// add counts one more, unless the plugin is stopping.
func (p *pendingMounts) add() bool {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	if !p.closed {
		p.count++
	}
	return !p.closed
}

func (p *pendingMounts) remove() {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	p.count--
	p.changed.Broadcast()
}

// close waits until there are none, and allows no more.
func (p *pendingMounts) close() {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for p.count > 0 {
		p.changed.Wait()
	}
	p.closed = true
}
