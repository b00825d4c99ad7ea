//go:build linux

package mounter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const fileSystemType = "fuse.mpigpu"

// The functions of this file take a volume's target path. A pod can write inside that folder, but
// cannot reach its parent, and so cannot change what the path means.

// mount mounts FUSE on target, and returns the descriptor through which the mount is served.
func mount(target string) (*os.File, error) {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening /dev/fuse: %w. Run `modprobe fuse` on the node, and then delete its pod in the namespace mpigpu-mounter", err)
	}
	device := os.NewFile(uintptr(fd), "/dev/fuse")
	// There is no default_permissions, because the server decides what is allowed.
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fd)
	if err := unix.Mount("mpigpu", target, fileSystemType, unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		device.Close()
		return nil, fmt.Errorf("mounting FUSE: %w", err)
	}
	return device, nil
}

// unmount removes the mount on target, if there is one. It does not wait for the server: MNT_FORCE
// fails all requests, and MNT_DETACH leaves the processes that have files open to find that out.
func unmount(target string) error {
	for {
		err := unix.Unmount(target, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if err != nil {
			return &os.PathError{Op: "unmount", Path: target, Err: err}
		}
	}
}

// answers waits for the mount's server to answer a request, and reports whether it did. Even an error
// is an answer, unless it is one by which the kernel says that there is no server.
func answers(target string) bool {
	err := unix.Statfs(target, new(unix.Statfs_t))
	return !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ECONNABORTED) && !errors.Is(err, unix.ECONNREFUSED)
}

// mounted reports whether target has a mount on it. Unlike stat, it sends no request to the server.
func mounted(target string) (bool, error) {
	own, err := mountID(target)
	if err != nil {
		return false, err
	}
	parent, err := mountID(filepath.Dir(target))
	return own != parent, err
}

func mountID(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", fd))
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(info)) {
		if id, found := strings.CutPrefix(line, "mnt_id:"); found {
			return id, nil
		}
	}
	return "", fmt.Errorf("the kernel does not say which mount holds %s", path)
}
