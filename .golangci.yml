version: "2"
run:
  build-tags: [e2e, podgroups]
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errname
  - errorlint
  - ginkgolinter
  - gocognit
  - gocritic
  - intrange
  - misspell
  - modernize
  - nilerr
  - nolintlint
  - revive
  - thelper
  - unconvert
  - unparam
  - usestdlibvars
  - usetesting
  - wastedassign
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    gocognit: {min-complexity: 30}
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    # Imports go one way. hack/scripts/check-import-rules.sh shows that each rule fires.
    depguard:
      rules:
        api:
          files: ["**/api/v1alpha1/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/]
        contract:
          files: ["**/internal/contract/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        plan:
          files: ["${config-path}/internal/plan/**", "!$test"]
          list-mode: lax
          allow: [mpigpu.dev/mpigpu/api/, mpigpu.dev/mpigpu/internal/contract$]
          deny:
          - {pkg: mpigpu.dev/mpigpu/, desc: a plan comes first and rests only on api and contract}
        diagnose:
          files: ["${config-path}/internal/{hardware,room,queue,ordering,notify,diagnose}/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/lifecycle, desc: "data goes from plan through diagnose and lifecycle to resources"}
        lifecycle:
          files: ["${config-path}/internal/{hardware,room,queue,ordering,notify,diagnose,lifecycle}/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/resources, desc: "data goes from plan through diagnose and lifecycle to resources"}
          - {pkg: mpigpu.dev/mpigpu/internal/array, desc: arrays are built on jobs}
        pure:
          files: ["${config-path}/internal/{plan,hardware,room,queue,diagnose,lifecycle,resources,mpi,array,ordering,notify,delivery,hostlist,manager/workspace,job/limitrange,job/yamlfile}/*.go", "!$test"]
          deny:
          - {pkg: os$, desc: pure packages do no I/O}
          - {pkg: os/exec, desc: pure packages do no I/O}
          - {pkg: net/http, desc: pure packages do no I/O}
          - {pkg: k8s.io/client-go, desc: pure packages do no I/O}
          - {pkg: sigs.k8s.io/controller-runtime, desc: pure packages do no I/O}
        agent:
          files: ["${config-path}/{cmd,internal}/{agent,gpucheck}/**", "${config-path}/internal/{mpi,environ,transfer,hostlist,l4t,vote,prose}/**", "!$test"]
          deny:
          - {pkg: k8s.io/, desc: what runs in pods knows nothing of Kubernetes}
          - {pkg: sigs.k8s.io/, desc: what runs in pods knows nothing of Kubernetes}
          - {pkg: mpigpu.dev/mpigpu/api/, desc: "the agent reports facts, and diagnose names them"}
        shared:
          files: ["${config-path}/internal/shared/**", "!$test"]
          list-mode: lax
          allow: [mpigpu.dev/mpigpu/internal/shared/]
          deny:
          - {pkg: k8s.io/, desc: the agent links these packages}
          - {pkg: sigs.k8s.io/, desc: the agent links these packages}
          - {pkg: google.golang.org/grpc, desc: the agent links these packages}
          - {pkg: mpigpu.dev/mpigpu/, desc: what any program may use rests on no program}
        mounter:
          files: ["${config-path}/{cmd,internal}/mounter/**", "!$test"]
          list-mode: strict
          allow:
          - $gostd
          - github.com/container-storage-interface/spec/
          - github.com/moby/sys/mountinfo
          - golang.org/x/sys/
          - google.golang.org/grpc
          - k8s.io/kubelet/pkg/apis/pluginregistration/
          - mpigpu.dev/mpigpu/internal/mounter
          - mpigpu.dev/mpigpu/internal/shared/
          - mpigpu.dev/mpigpu/internal/version
        not-mounter:
          files: ["${config-path}/{cmd,controllers,internal,pkg}/**", "!${config-path}/{cmd,internal}/mounter/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/mounter, desc: share through internal/shared instead}
        not-agent:
          files: ["${config-path}/{cmd,controllers,internal,pkg}/**", "!${config-path}/{cmd,internal}/agent/**", "!${config-path}/internal/testkit/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/agent, desc: share through contract instead}
        not-plugin:
          files: ["${config-path}/{cmd,controllers,internal,pkg}/**", "!${config-path}/cmd/kubectl-mpigpu/**", "!${config-path}/internal/{cli,doctor,jobclient}/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/jobclient, desc: only the plugin is a client}
          - {pkg: mpigpu.dev/mpigpu/internal/doctor, desc: only the plugin is a client}
        below-programs:
          files: ["${config-path}/{controllers,internal}/**", "!${config-path}/internal/cli/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/cli, desc: only cmd wires programs together}
        below-controllers:
          files: ["${config-path}/internal/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/controllers, desc: controllers come last}
        product:
          files: ["${config-path}/{cmd,controllers,internal}/**", "!${config-path}/internal/testkit/**", "!$test"]
          deny:
          - {pkg: mpigpu.dev/mpigpu/internal/testkit, desc: the product does not link its tests}
          - {pkg: mpigpu.dev/mpigpu/pkg/mpigputest, desc: the product does not link its tests}
  exclusions:
    presets: [std-error-handling]
    rules:
    - {path: _test\.go, linters: [revive], text: dot-imports}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [mpigpu.dev/mpigpu]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
