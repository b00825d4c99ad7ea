package batch

import (
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"mpigpu.dev/mpigpu/api/v1alpha1"
	"mpigpu.dev/mpigpu/internal/batch/request"
	"mpigpu.dev/mpigpu/internal/batch/source"
	"mpigpu.dev/mpigpu/internal/shared/note"
)

// The variables that a script gets from its submitter only by name. A * at the end stands for any rest, and letter case does not count.
var (
	// ofTheMachine describe the submitter's machine and session. In the job they would hide the image's own values.
	ofTheMachine = strings.Fields(`
		PATH HOME PWD OLDPWD SHELL SHLVL SHELLOPTS _ IFS ENV CDPATH PS1 PS2 PS4 PROMPT_COMMAND BASH* ZSH* HIST* USER USERNAME LOGNAME UID EUID GROUP
		HOST HOSTNAME HOSTTYPE OSTYPE MACHTYPE MAIL TMP TEMP TMPDIR TZ LANG LANGUAGE LC_* TERM TERMINFO TERM_* COLORTERM COLUMNS LINES LS_COLORS
		EDITOR VISUAL PAGER DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_* DBUS_* SSH_* GPG_* KRB5* TMUX* STY WSL* USERPROFILE APPDATA
		HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY SSL_CERT_* REQUESTS_CA_BUNDLE CURL_CA_BUNDLE KUBECONFIG KUBERNETES_* DOCKER_HOST
		LD_* DYLD_* LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH INCLUDE MANPATH INFOPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CC CXX FC F77 F90
		PYTHONPATH PYTHONHOME PYTHONUSERBASE VIRTUAL_ENV* CONDA_* MAMBA_* PYENV_* PERL5LIB R_HOME R_LIBS* JULIA_DEPOT_PATH JAVA_HOME CLASSPATH GOROOT GOPATH
		MODULEPATH* MODULESHOME MODULES_* LOADEDMODULES LMOD_* EBROOT* SPACK_* CUDA_HOME CUDA_PATH CUDA_ROOT NVHPC_ROOT ROCM_PATH MKLROOT ONEAPI_ROOT
		MPI_HOME MPI_ROOT MPIHOME MPI_DIR I_MPI_ROOT OPAL_PREFIX FI_PROVIDER_PATH`)
	// ofTheJob are set in the job, or by its MPI. A submitter has them when it works inside another job.
	ofTheJob = strings.Fields(`
		SLURM_* SLURMD_* PBS_* PALS_* ALPS_* PMI_* PMIX_* MPIGPU_* OMPI_COMM_* MPI_LOCAL* NCPUS ENVIRONMENT SCRATCH WORK
		MASTER_ADDR MASTER_PORT RANK LOCAL_RANK WORLD_SIZE CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES NVIDIA_*`)
)

func isListed(name string, patterns []string) bool {
	name = strings.ToUpper(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// exportNamed stands in for the whole environment, which Slurm copies by default and PBS for -V. It takes only the
// variables that the script names, as the rest would put every password of the submitter's into the cluster.
func (c *conversion) exportNamed() error {
	wanted := c.Export.Value == request.ExportAll || !c.Export.IsSet() && c.dialect == v1alpha1.DialectSlurm
	if !wanted || !c.ForSubmit || !c.isScript || c.job.Spec.Script == "" || c.LookupEnv == nil {
		if c.Export.Value == request.ExportAll {
			c.Notef(c.Export.By, "only submit passes your variables, and only those that a script names; list the ones that the job needs with --export")
		}
		return nil
	}
	var passed []string
	for _, name := range source.Variables(c.job.Spec.Script) {
		value, found := c.LookupEnv(name)
		switch {
		case !found || isListed(name, ofTheMachine) || isListed(name, ofTheJob) || c.sets(name):
		case !utf8.ValidString(value):
			c.remark(0, "your variable %.60s is not passed, as a container's variables must be UTF-8 text", name)
		default:
			c.exported[name], passed = value, append(passed, name)
		}
	}
	if len(c.job.Spec.Env)+len(c.exported) > maxVariables {
		return note.Errorf(0, "the script names too many of your variables; a job can have %d, and --export=NONE passes none", maxVariables)
	}
	// A note is cut short at some length, and no name must go unseen.
	const namesInNote = 8
	for names := range slices.Chunk(passed, namesInNote) {
		c.remark(0, "the job gets your %s, which the script names, through a Secret; --export=NONE stops this", strings.Join(names, ", "))
	}
	return nil
}

// sets reports whether the job has a variable already.
func (c *conversion) sets(name string) bool {
	_, exported := c.exported[name]
	return exported || c.setsThreads && slices.Contains(threadVariables, name) ||
		slices.ContainsFunc(c.job.Spec.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}
