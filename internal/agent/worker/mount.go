package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/files/mount"
	"mpigpu.dev/mpigpu/internal/agent/jobfiles"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
	"mpigpu.dev/mpigpu/internal/agent/tail"
	"mpigpu.dev/mpigpu/internal/contract"
	"mpigpu.dev/mpigpu/internal/shared/fusesocket"
)

// mountWorkspace serves control.MountCommand. A child process mounts the volumes and speaks 9P on the
// session's streams. It must not be this process: a process that dies while it waits for its own FUSE
// mount can never be killed, and the agent works in the workspace too.
func (w *worker) mountWorkspace(ctx context.Context, s ssh.Session) {
	mounted, announcement, err := os.Pipe()
	if err != nil {
		w.getReady(ctx, unfitError{contract.NoWorkspace, err})
		return
	}
	ended := make(chan error, 1)
	go func() {
		ended <- w.runMountProcess(ctx, s, announcement)
		_ = announcement.Close()
	}()

	_, err = mounted.Read(make([]byte, 1))
	_ = mounted.Close()
	if err != nil {
		w.getReady(ctx, unfitError{contract.NoWorkspace, fmt.Errorf("the workspace could not be mounted: %w", <-ended)})
		return
	}
	go w.getReady(context.WithoutCancel(ctx), nil)

	err = <-ended
	w.files.unmounted.Store(true)
	// If the whole container is being killed, this process may be the last to go. That is a lost worker.
	time.AfterFunc(control.PlainAbortGrace, func() {
		w.alarm(w.report(contract.NoWorkspace, "the workspace's mount ended during the work: "+err.Error()))
	})
}

// runMountProcess returns why the process ended.
func (w *worker) runMountProcess(ctx context.Context, s ssh.Session, announcement *os.File) error {
	volumes, _ := json.Marshal(w.files.storage.Volumes) // Strings always encode.
	var words tail.Writer
	exit, err := w.processes.Run(ctx, process.Command{
		Argv: []string{w.Dir.Agent(), contract.CommandMount, string(volumes)},
		// The user's variables stay out, as GOMAXPROCS and its like are meant for the work.
		Env:   []string{jobfiles.EnvDir + "=" + string(w.Dir)},
		Stdin: s.Stdin, Stdout: s.Stdout, Stderr: &words, Extra: []*os.File{announcement}, Service: true,
	})
	if err != nil {
		return err
	}
	if said := strings.TrimSpace(strings.TrimPrefix(words.String(), contract.OwnLinePrefix)); said != "" {
		return errors.New(said)
	}
	return fmt.Errorf("its process %s", exit)
}

// Mount is the process that runMountProcess starts. Its argument is the volumes, as JSON. It writes a
// byte to descriptor 3 once they are mounted, and returns when its input ends.
func Mount(ctx context.Context, encodedVolumes string) error {
	// Ranks write their checkpoints after such a signal, which a script may send to all processes.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	var wanted []contract.Volume
	if err := errors.Join(json.Unmarshal([]byte(encodedVolumes), &wanted), os.Chdir("/")); err != nil {
		return err
	}
	var volumes []mount.Volume
	for _, volume := range wanted {
		device, err := requestMount(ctx, volume.Path)
		if err != nil {
			return err
		}
		v := mount.Volume{Device: device, Folder: volume.Folder, Links: volume.Links}
		if volume.Folder == "." {
			// A script that copies its folder to $SCRATCH would otherwise copy $SCRATCH into itself.
			v.Hidden = []string{contract.WorkspaceRecords}
		}
		volumes = append(volumes, v)
	}
	for _, pipe := range []uintptr{os.Stdin.Fd(), os.Stdout.Fd()} {
		_, _ = unix.FcntlInt(pipe, unix.F_SETPIPE_SZ, mountPipeSize) // A smaller pipe is only slower.
	}
	launcher := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	return mount.Serve(launcher, volumes, func() { _, _ = os.NewFile(3, "announcement").Write([]byte{0}) })
}

const (
	// mountPipeSize holds a large read or write whole. It is the most that Linux allows by default.
	mountPipeSize = 1 << 20
	// nodePluginTimeout allows for an upgrade of the node plugin, with the pull of its image.
	nodePluginTimeout = 5 * time.Minute
)

func requestMount(ctx context.Context, folder string) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, nodePluginTimeout)
	defer cancel()
	return fusesocket.Request(ctx, folder)
}
