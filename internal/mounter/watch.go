//go:build linux

package mounter

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// silenceLimit is how long a mount's server may leave a request unanswered. The agent's server answers
// access(2) by itself, so a slow launcher or disk does not count.
const silenceLimit = time.Minute

// abortSilentMounts fails the requests of every mount whose server has stopped answering, until ctx
// ends. A server that is killed while one of its threads waits for the mount can never end, and
// neither can its pod. The aborted mount stays, so that no write reaches the node's disk.
func abortSilentMounts(ctx context.Context, limit time.Duration) {
	for ctx.Err() == nil {
		var checks sync.WaitGroup
		for _, target := range mountPoints() {
			checks.Go(func() { abortIfSilent(ctx, target, limit) })
		}
		checks.Wait()
		select {
		case <-ctx.Done():
		case <-time.After(limit / 4):
		}
	}
}

// mountPoints also lists the mounts that an earlier run of the plugin made.
func mountPoints() (targets []string) {
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		slog.Error("The node's mounts could not be listed", "error", err)
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 2 && fields[2] == fileSystemType {
			targets = append(targets, unescape.Replace(fields[1]))
		}
	}
	return targets
}

func abortIfSilent(ctx context.Context, target string, limit time.Duration) {
	answered := make(chan error, 1)
	go func() { answered <- unix.Access(target, unix.F_OK) }()
	select {
	case <-answered:
	case <-ctx.Done():
	case <-time.After(limit):
		// While this descriptor is open the mount is busy, so MNT_FORCE aborts it and does not remove it.
		if fd, err := unix.Open(target, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			slog.Warn("Aborting a mount whose server does not answer", "target", target, "silence", limit)
			_ = unix.Unmount(target, unix.MNT_FORCE|unix.UMOUNT_NOFOLLOW)
		}
	}
}
