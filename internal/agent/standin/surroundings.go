package standin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"mpigpu.dev/mpigpu/internal/agent/batchenv"
	"mpigpu.dev/mpigpu/internal/agent/step"
	"mpigpu.dev/mpigpu/internal/hostlist"
)

// surroundings are what a command line is read in.
type surroundings struct {
	step.Job

	hostname string
	readFile func(string) ([]byte, error)
}

var (
	hostComment  = regexp.MustCompile(`#.*`)
	repeatedHost = regexp.MustCompile(`[-\w.]+\*[0-9]{1,4}\b`)
)

// workers reads a list of hosts, or a file of them if it has a slash. It keeps their order and repeats.
func (s surroundings) workers(list string) ([]int, error) {
	if strings.Contains(list, "/") {
		text, err := s.readFile(list)
		if err != nil {
			return nil, err
		}
		list = string(text)
	}
	// Slurm takes HOST*COUNT for so many mentions, and # for a comment.
	list = repeatedHost.ReplaceAllStringFunc(hostComment.ReplaceAllString(list, ""), func(item string) string {
		host, count, _ := strings.Cut(item, "*")
		n, _ := strconv.Atoi(count) // The pattern allows only a number.
		return strings.Repeat(host+",", n)
	})
	hosts, err := hostlist.Expand(list)
	if err != nil {
		return nil, err
	}
	var workers []int
	for _, host := range hosts {
		worker, err := s.worker(host)
		if err != nil {
			return nil, err
		}
		workers = append(workers, worker)
	}
	return workers, nil
}

func (s surroundings) worker(host string) (int, error) {
	short := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
		return name
	}
	if worker, found := s.Roster.Find(host); found {
		return worker, nil
	}
	if worker, found := s.Roster.Find(short(host)); found {
		return worker, nil
	}
	if short(host) == short(s.hostname) {
		return s.Worker.Index, nil
	}
	return 0, fmt.Errorf("%.100q is not one of the job's nodes, which are %s", host, hostlist.Compress(batchenv.Hosts(s.Plan)))
}
