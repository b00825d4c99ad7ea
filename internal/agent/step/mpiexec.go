package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"mpigpu.dev/mpigpu/internal/agent/probe"
	"mpigpu.dev/mpigpu/internal/agent/process"
	"mpigpu.dev/mpigpu/internal/agent/wrapper"
	"mpigpu.dev/mpigpu/internal/environ"
	"mpigpu.dev/mpigpu/internal/mpi"
)

// mpiexecPatience is how long it may take to end after its tasks have.
const mpiexecPatience = 5 * time.Second

// chooseLauncher returns the mpiexec for a step, or one with no Path if its tasks form no world.
func chooseLauncher(ctx context.Context, job Job, spec Spec, tasks int) (mpi.Launcher, error) {
	if spec.World == WorldNever || job.Plan.NoMPI {
		return mpi.Launcher{}, nil
	}
	env := launcherEnv(job)
	if err := process.AdoptPath(env); err != nil {
		return mpi.Launcher{}, err
	}
	ask := probe.Ask(func(argv ...string) string {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env = env
		said, _ := cmd.CombinedOutput() // One that fails says why.
		return string(said)
	})
	program, _ := findProgram(spec.Tasks[0].Argv[0], spec.Folder) // It may be on the other workers only.
	libraries := ask.Libraries(program)
	library, linked := libraries.MPI()
	if !linked && (spec.World == WorldIfLinked || spec.World == WorldIfSeveral && tasks == 1) {
		return mpi.Launcher{}, nil
	}

	var launchers []mpi.Launcher
	if job.Plan.MPIExec != "" {
		launchers = append(launchers, ask.Launcher(job.Plan.MPIExec))
	} else {
		launchers = ask.Launchers(program, library)
	}
	if linked {
		launcher, err := mpi.Choose(launchers, libraries)
		if err != nil && tasks > 1 {
			return mpi.Launcher{}, fmt.Errorf("%.200q is an MPI program, but %w", spec.Tasks[0].Argv[0], err)
		}
		return launcher, nil
	}
	// What a wrapper or an interpreter will load is not known. The script's PATH says which MPI it means.
	ipv6 := job.Roster[0].Is6()
	if i := slices.IndexFunc(launchers, func(l mpi.Launcher) bool { return l.Family() != nil && (!ipv6 || !l.Family().NeedsIPv4()) }); i >= 0 {
		return launchers[i], nil
	}
	return mpi.Launcher{}, nil
}

// launcherEnv is the caller's environment, in which the real mpiexec is found even if PATH has lost it.
func launcherEnv(job Job) []string {
	env := wrapper.Disable(job.Env, job.Dir)
	if path := environ.Get(env, wrapper.EnvPath); path != "" {
		env = environ.With(env, "PATH", environ.Get(env, "PATH")+":"+path)
	}
	return env
}

// findProgram looks in the tasks' folder after PATH, as srun does.
func findProgram(name, folder string) (string, error) {
	if filepath.IsAbs(name) {
		return process.LookPath(name)
	}
	if path, err := process.LookPath(name); err == nil && filepath.Base(name) == name {
		return path, nil
	}
	path, err := process.LookPath(filepath.Join(folder, name))
	if errors.Is(err, os.ErrNotExist) && filepath.Base(name) == name {
		err = &exec.Error{Name: name, Err: exec.ErrNotFound}
	}
	return path, err
}

// mpiexec is a running launcher. A nil one does nothing.
type mpiexec struct {
	cmd   *exec.Cmd
	done  chan struct{}
	muted atomic.Bool
}

// startMPIExec has a seat started for each task.
func startMPIExec(job Job, launcher mpi.Launcher, workers []int, name string) (*mpiexec, error) {
	part := mpi.Job{Dir: job.Dir, Plan: job.Plan, Step: filepath.Join(job.Dir.Steps(), name+".mpi")}
	part.Order, part.Worker = workers, job.Worker.Index
	env := launcherEnv(job)
	launch := mpi.PrepareStep(part, probe.Caller(launcher, env, job.Worker.Changed(env)), []string{job.Dir.Seat(), name})
	if err := os.MkdirAll(part.Step, 0o700); err != nil {
		return nil, err
	}
	for file, text := range launch.Files {
		if err := os.WriteFile(filepath.Join(part.Step, file), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}

	m := &mpiexec{done: make(chan struct{})}
	m.cmd = &exec.Cmd{
		Path: launcher.Path, Args: append([]string{launcher.Path}, launch.Args(nil)...),
		Env: launch.Env, Dir: "/", Stdout: m, Stderr: m, WaitDelay: lastWords,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // Signals from the keyboard are for the tasks.
	}
	if err := m.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(m.done)
		_ = m.cmd.Wait() // Its state says the same.
		_ = os.RemoveAll(part.Step)
	}()
	return m, nil
}

// Write keeps what mpiexec itself says out of the tasks' output.
func (m *mpiexec) Write(p []byte) (int, error) {
	if !m.muted.Load() {
		_, _ = os.Stderr.Write(p) // It must not die of a closed pipe.
	}
	return len(p), nil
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

// finish waits for it to end, and returns its exit code.
func (m *mpiexec) finish() int {
	if m == nil {
		return 0
	}
	select {
	case <-m.done:
	case <-time.After(mpiexecPatience):
		_ = syscall.Kill(-m.cmd.Process.Pid, syscall.SIGKILL) // It may just have ended.
		<-m.done
	}
	return max(m.cmd.ProcessState.ExitCode(), 0)
}
