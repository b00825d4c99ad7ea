package step

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/contract"
)

// mpiexecTimeout is how long it may take to end after the tasks of a step that has failed.
const mpiexecTimeout = 5 * time.Second

// mpiexec is the launcher that starts a step's placeholders. A nil one does nothing.
type mpiexec struct {
	cmd  *exec.Cmd
	done chan struct{}
	exit contract.Exit
	// world says that the tasks have called MPI_Init, and muted that what it has to say would mislead.
	world, muted atomic.Bool
}

// newMPIExec takes a path, or a name in this process's PATH. It gets no input, since Hydra cannot take much.
func newMPIExec(argv, env []string) *mpiexec {
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // It outlives the tasks.
	// Signals from the keyboard reach it through the coordinator, and so only once.
	cmd.Env, cmd.WaitDelay, cmd.SysProcAttr = env, settleDelay, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil
	}
	return &mpiexec{cmd: cmd, done: make(chan struct{})}
}

// start gives it this process's own streams if the tasks' output passes through it.
func (m *mpiexec) start(mirrored bool) error {
	if m == nil {
		return nil
	}
	if m.cmd.Stdout, m.cmd.Stderr = os.Stdout, os.Stderr; !mirrored {
		m.cmd.Stdout, m.cmd.Stderr = mpiexecStream{m, os.Stdout}, mpiexecStream{m, os.Stderr}
	}
	failure := make(chan error)
	go func() {
		defer close(m.done)
		runtime.LockOSThread() // Linux sends the parent-death signal when the thread that forked ends.
		err := m.cmd.Start()
		if failure <- err; err == nil {
			_ = m.cmd.Wait() // Its state says the same.
			status, _ := m.cmd.ProcessState.Sys().(syscall.WaitStatus)
			m.exit = process.ExitOf(status)
		}
	}()
	return <-failure
}

// mpiexecStream keeps what mpiexec says as it starts out of the tasks' output. Later its output is that of the
// processes that the tasks have spawned.
type mpiexecStream struct {
	*mpiexec

	to *os.File
}

func (s mpiexecStream) Write(p []byte) (int, error) {
	if !s.world.Load() {
		s.to = os.Stderr
	}
	if !s.muted.Load() {
		_, _ = s.to.Write(p) // It must not die of a closed pipe.
	}
	return len(p), nil
}

func (m *mpiexec) noteWorld() {
	if m != nil {
		m.world.Store(true)
	}
}

func (m *mpiexec) mute() {
	if m != nil {
		m.muted.Store(true)
	}
}

func (m *mpiexec) ended() <-chan struct{} {
	if m == nil {
		return nil
	}
	return m.done
}

// signal leaves it to mpiexec to tell its daemons, which most signals would kill. Only SIGINT, as from the
// keyboard, and SIGKILL reach its whole process group, since Intel's mpirun is a shell script around the real one.
func (m *mpiexec) signal(sig syscall.Signal) {
	if m == nil {
		return
	}
	target := m.cmd.Process.Pid
	if sig == syscall.SIGINT || sig == syscall.SIGKILL {
		target = -target
	}
	select {
	case <-m.done:
	default:
		_ = syscall.Kill(target, sig) // It may just have ended.
	}
}

func (m *mpiexec) kill() { m.signal(syscall.SIGKILL) }
