//go:build linux

package mounter

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mpigpu.dev/mpigpu/internal/shared/fusesocket"
)

// volumes keeps track of a node's volumes. From when a volume is published until its mount is served,
// it has a record on disk, which is a link to its target. After that the plugin leaves it alone, even
// if its server dies: without the mount, a pod's writes would go to the node's disk and be lost.
type volumes struct {
	state   string
	timeout time.Duration
	pending *pendingMounts

	mutex  sync.Mutex
	offers map[string]*offer
}

func newVolumes(state string, timeout time.Duration) *volumes {
	return &volumes{state: state, timeout: timeout, pending: newPendingMounts(), offers: map[string]*offer{}}
}

func (v *volumes) record(target string) string {
	return filepath.Join(v.state, fmt.Sprintf("%x", sha256.Sum256([]byte(target))))
}

// publish makes target a folder with a socket in it. A kubelet that has restarted publishes its volumes
// again, which changes nothing unless the node has rebooted.
func (v *volumes) publish(target string) error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.offers[target] != nil {
		return nil
	}
	inUse, err := mounted(target)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(target, 0o755)
	}
	if err != nil || inUse {
		return err
	}
	if err := os.Symlink(target, v.record(target)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	listener, err := fusesocket.Listen(target)
	if err != nil {
		return err
	}
	v.start(target, func(o *offer) { o.serve(listener) })
	return nil
}

// start must be called with the mutex held.
func (v *volumes) start(target string, work func(*offer)) {
	v.offers[target] = startOffer(target, v.record(target), v.timeout, v.pending, work)
}

// unpublish removes target with its mount and all that the pod left under that.
func (v *volumes) unpublish(target string) error {
	v.mutex.Lock()
	o := v.offers[target]
	delete(v.offers, target)
	v.mutex.Unlock()
	if o != nil {
		o.withdraw()
	}
	if err := unmount(target); err != nil {
		return err
	}
	// RemoveAll follows no link, not even one that replaces a folder while it runs.
	return errors.Join(os.RemoveAll(target), os.RemoveAll(v.record(target)))
}

// restore takes over the volumes that an earlier run of the plugin had not finished with.
func (v *volumes) restore() error {
	records, err := os.ReadDir(v.state)
	if err != nil {
		return err
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, entry := range records {
		record := filepath.Join(v.state, entry.Name())
		// One volume's trouble must not keep the plugin from the node's other pods.
		if err := v.restoreOne(record); err != nil {
			slog.Error("A volume could not be restored", "record", record, "error", err)
		}
	}
	return nil
}

func (v *volumes) restoreOne(record string) error {
	target, err := os.Readlink(record)
	if err != nil {
		return err
	}
	inUse, err := mounted(target)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Remove(record)
	}
	if err != nil {
		return err
	}
	v.start(target, func(o *offer) {
		// The plugin was killed during the hand-over, and the pod may or may not have the descriptor.
		if inUse && o.awaitServer() == nil {
			return
		}
		listener, err := fusesocket.Listen(target)
		if err != nil {
			slog.Error("A volume could not get its socket back", "target", target, "error", err)
			return
		}
		o.serve(listener)
	})
	return nil
}

// close waits until each new mount is served or removed, and stops taking requests.
func (v *volumes) close() {
	v.pending.close()
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, o := range v.offers {
		o.stopListening()
	}
	for _, o := range v.offers {
		<-o.done
	}
}
