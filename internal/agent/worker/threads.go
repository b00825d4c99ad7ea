package worker

import (
	"os"

	"mpigpu.dev/mpigpu/internal/agent/binding"
	"mpigpu.dev/mpigpu/internal/contract"
)

// withScriptThreads gives the shell of the job's script its default number of threads.
func (w *worker) withScriptThreads(env []string) []string {
	script, _ := os.ReadFile(w.Dir.JobFile(contract.FileScript)) // Starting it will say why it cannot be read.
	return binding.ReadMachine(w.plan, w.prepared.self).ScriptEnv(env, string(script))
}
