//go:build linux

package fuse

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAbortEndsOnlyWorkspaces(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root may mount")
	}
	// The thread gets mounts of its own, which end with it as it is never unlocked.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Fatal(err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		t.Fatal(err)
	}
	mount := func(kind string) int {
		folder := t.TempDir()
		fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err := errors.Join(err, unix.Mount("test", folder, kind, 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd))); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = errors.Join(unix.Close(fd), unix.Unmount(folder, unix.MNT_DETACH)) })
		return fd
	}
	workspace, other := mount(workspaceType), mount("fuse.other")

	const ended = 1 << 30
	threads, request := []int{ended, unix.Gettid()}, make([]byte, 1<<16)
	if err := Abort(threads); err != nil {
		t.Fatal(err)
	}
	if _, err := unix.Read(workspace, request); err != nil {
		t.Fatalf("the caller's own workspace was not spared: %v", err)
	}

	fromAnotherThread := make(chan error)
	go func() { fromAnotherThread <- Abort(threads) }()
	if err := <-fromAnotherThread; err != nil {
		t.Fatal(err)
	}
	if _, err := unix.Read(workspace, request); !errors.Is(err, unix.ENODEV) {
		t.Errorf("reading the workspace's descriptor gave %v", err)
	}
	if _, err := unix.Read(other, request); err != nil {
		t.Errorf("reading the other mount's descriptor gave %v", err)
	}
}
