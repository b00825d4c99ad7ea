//go:build linux

// Package fuse frees the killed processes of a node that wait for an exported workspace. A process that
// holds a FUSE mount's descriptor and also uses the mount can wait for itself, and then never dies.
package fuse

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// workspaceType is the type of the node plugin's mounts.
const workspaceType = "fuse.mpigpu"

// Abort fails all requests, now and later, to the workspaces that these threads have mounted. It spares
// those that the caller has too, since the machine may itself be a node of another cluster.
func Abort(threads []int) error {
	connections := map[int]bool{}
	for _, thread := range threads {
		// A thread may have ended by now.
		mounts, _ := mountsOf(strconv.Itoa(thread))
		for _, mount := range mounts {
			connections[mount.Minor] = true
		}
	}
	own, err := mountsOf("thread-self")
	for _, mount := range own {
		delete(connections, mount.Minor)
	}
	if err != nil || len(connections) == 0 {
		return err
	}
	control, err := openControl()
	if err != nil {
		return fmt.Errorf("mounting fusectl: %w", err)
	}
	defer unix.Close(control)
	for connection := range connections {
		err = errors.Join(err, abort(control, connection))
	}
	return err
}

func mountsOf(thread string) ([]*mountinfo.Info, error) {
	file, err := os.Open("/proc/" + thread + "/mountinfo")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mountinfo.GetMountsFromReader(file, mountinfo.FSTypeFilter(workspaceType))
}

// openControl returns a mount of FUSE's control files that is attached nowhere, and so leaves no trace.
func openControl() (int, error) {
	fd, err := unix.Fsopen("fusectl", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.FsconfigCreate(fd); err != nil {
		return 0, err
	}
	return unix.Fsmount(fd, unix.FSMOUNT_CLOEXEC, 0)
}

func abort(control, connection int) error {
	fd, err := unix.Openat(control, fmt.Sprint(connection, "/abort"), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.Write(fd, []byte("1"))
	}
	if err != nil {
		return fmt.Errorf("aborting FUSE connection %d: %w", connection, err)
	}
	return nil
}
