package porter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"syscall"

	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/transfer"
	"mpigpu.dev/mpigpu/internal/transfer/ledger"
)

// pages names the file of each part of a ledger. Each kept folder has a ledger of its own.
func (r *request) pages(l ledger.Ledger) map[string]transfer.Manifest {
	prefix := contract.WorkspaceRecords + "/"
	if r.kept != "" {
		prefix += r.kept + "-"
	}
	return map[string]transfer.Manifest{prefix + "sent": l.Sent, prefix + "fetched": l.Fetched, prefix + "seen-" + r.folder: l.Seen}
}

func (r *request) readLedger() ledger.Ledger {
	l := ledger.New()
	for name, page := range r.pages(l) {
		maps.Copy(page, r.readPage(name))
	}
	return l
}

// readPage returns as much as can be read. With less of a record, a client only overwrites less.
func (r *request) readPage(name string) transfer.Manifest {
	file, err := r.root.Open(name)
	if err != nil {
		return transfer.Manifest{}
	}
	defer file.Close()
	page, _ := transfer.ReadManifest(file)
	return page
}

func (r *request) note() error {
	additions, err := ledger.Read(r.in)
	if err != nil {
		return err
	}
	return r.addToLedger(additions)
}

// addToLedger takes an entry of the kind Nothing as an order to forget its path.
func (r *request) addToLedger(additions ledger.Ledger) error {
	if err := r.root.Mkdir(contract.WorkspaceRecords, 0o755); err == nil {
		// The porters of other jobs may run as other users.
		r.shareWriting(contract.WorkspaceRecords)
	} else if !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("keeping the record: %w", err)
	}
	lock, err := r.root.Open(contract.WorkspaceRecords)
	if err != nil {
		return fmt.Errorf("keeping the record: %w", err)
	}
	defer lock.Close()
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // Not all storage has locks.

	for name, added := range r.pages(additions) {
		if len(added) == 0 {
			continue
		}
		page := r.readPage(name)
		for _, e := range added {
			page.Put(e)
		}
		if err := r.writePage(name, page); err != nil {
			return fmt.Errorf("keeping the record: %w", err)
		}
	}
	return nil
}

func (r *request) writePage(name string, page transfer.Manifest) error {
	draft := name + "." + rand.Text()
	file, err := r.root.Create(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(transfer.WriteManifest(file, page), file.Close()); err != nil {
		return errors.Join(err, r.root.Remove(draft))
	}
	return r.root.Rename(draft, name)
}
