//go:build unix

package transfer

import (
	"errors"
	"os"
	"syscall"
)

// TryLock locks an open file or folder until it is closed, or until the process ends. It returns
// false and no error if somebody else has the lock, and an error if the file system has no locks.
func TryLock(file *os.File) (bool, error) { return tryLock(file, syscall.LOCK_EX) }

func tryLock(file *os.File, kind int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), kind|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// markInUse locks a partial file. The lock outlasts the closing of the file, until release is called.
func markInUse(file *os.File) (release func()) {
	held, err := syscall.Dup(int(file.Fd()))
	if err != nil {
		return func() {}
	}
	syscall.CloseOnExec(held)
	_, _ = TryLock(file) // Where there are no locks, isInUse is always true.
	return func() { _ = syscall.Close(held) }
}

// isInUse reports whether a partial file may still have a writer.
func isInUse(folder *os.Root, name string) bool {
	file, err := folder.OpenFile(name, os.O_RDONLY|noWait, 0)
	if err != nil {
		return true
	}
	defer file.Close()
	locked, _ := tryLock(file, syscall.LOCK_SH)
	return !locked
}
