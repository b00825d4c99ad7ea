// Package ledger is the record of which versions of its files a workspace has exchanged with users'
// folders. It is kept in the workspace, so it serves on any machine and goes with the claim.
package ledger

import (
	"bufio"
	"io"

	"mpigpu.dev/mpigpu/internal/transfer"
)

// Ledger has the last version of each path that went each way.
type Ledger struct {
	// Sent and Fetched are about all folders together.
	Sent, Fetched transfer.Manifest
	// Seen is about one folder, and has whichever came last. Fetched is written when a file leaves the
	// workspace, and so may have a version that never arrived. Seen has only what the folder is known to have had.
	Seen transfer.Manifest
}

// New returns an empty ledger.
func New() Ledger {
	return Ledger{Sent: transfer.Manifest{}, Fetched: transfer.Manifest{}, Seen: transfer.Manifest{}}
}

// Empty reports whether it records nothing.
func (l Ledger) Empty() bool { return len(l.Sent)+len(l.Fetched)+len(l.Seen) == 0 }

// Write writes it for Read.
func (l Ledger) Write(w io.Writer) error {
	for _, page := range []transfer.Manifest{l.Sent, l.Fetched, l.Seen} {
		if err := transfer.WriteManifest(w, page); err != nil {
			return err
		}
	}
	return nil
}

// Read reads a ledger, and no further.
func Read(r *bufio.Reader) (l Ledger, err error) {
	for _, page := range []*transfer.Manifest{&l.Sent, &l.Fetched, &l.Seen} {
		if *page, err = transfer.ReadManifest(r); err != nil {
			return Ledger{}, err
		}
	}
	return l, nil
}
