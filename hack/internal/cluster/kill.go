//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"mpigpu.dev/mpigpu/hack/internal/spec"
	"mpigpu.dev/mpigpu/hack/internal/supervise"
)

const (
	reapInterval = 20 * time.Millisecond
	reapTimeout  = 3 * time.Second
)

// kill kills the process that has claimed the cluster, if any, and waits until its namespace is empty.
// Meanwhile it calls release, to free the processes that cannot die.
func kill(ctx context.Context, state spec.State, release func() error) error {
	pid, err := claimant(state)
	if pid == 0 {
		return err
	}
	// A pidfd keeps to its process when the ID is reused. Asking again shows that it is the right one.
	pidfd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("opening process %d (this needs Linux 5.3 or later): %w", pid, err)
	}
	defer unix.Close(pidfd)
	if still, err := claimant(state); still != pid {
		return err
	}
	if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("killing process %d: %w", pid, err)
	}
	// The first process of a namespace is the last to finish dying.
	if err := supervise.Await(ctx, func(context.Context) error {
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0); ended < 1 {
			return errors.Join(fmt.Errorf("process %d has not ended", pid), release())
		}
		return nil
	}); err != nil {
		return err
	}
	awaitReaping(ctx, pidfd)
	return nil
}

// awaitReaping gives the machine's init a moment to collect the dead process, which until then shows in
// ps and lsns. Some containers have an init that never does, and that is no failure of ours.
func awaitReaping(ctx context.Context, pidfd int) {
	_ = wait.PollUntilContextTimeout(ctx, reapInterval, reapTimeout, true, func(context.Context) (bool, error) {
		return errors.Is(unix.PidfdSendSignal(pidfd, 0, nil, 0), unix.ESRCH), nil
	})
}
