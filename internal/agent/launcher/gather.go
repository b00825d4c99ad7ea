package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"mpigpu.dev/mpigpu/internal/agent/control"
	"mpigpu.dev/mpigpu/internal/agent/ssh"
	"mpigpu.dev/mpigpu/internal/contract"
)

// gatherWidth is how many workers send at once. Each stream takes some MiB of memory.
const gatherWidth = 8

// source is a released worker, and what became of its files.
type source struct {
	*link

	// missing are the paths to stage out that it did not make.
	missing []string
	// unstaged and ungathered say why those steps failed.
	unstaged, ungathered error
	// refused, if set, is the command whose files the claim did not all take, as when it is full.
	refused string
}

func (s *source) lost() bool { return errors.Is(s.ungathered, ssh.ErrCut) }

// save brings the released workers' files to safety, and says what it could not.
func (l *launcher) save(replies []reply, succeeded bool) *contract.Unsaved {
	if !l.begun.Load() || !l.plan.Saves() {
		return nil
	}
	sources := make([]*source, len(l.links))
	for i, link := range l.links {
		if sources[i] = (&source{link: link}); replies[i].problem != nil {
			sources[i].ungathered = ssh.ErrCut
		}
	}
	ctx := context.Background()
	if l.plan.StagesOut() {
		width := 1 // In a folder that they share, each must see what the others have put there.
		if l.plan.Exports() {
			width = len(sources)
		}
		each(sources, width, func(s *source) { l.stageOut(ctx, s) })
	}
	if l.plan.Exports() {
		// The others' changes may build on worker-0's.
		each(sources[:1], 1, func(s *source) { l.gather(ctx, s, control.GatherCommand) })
		command := control.GatherCommand
		if sources[0].lost() {
			command = control.SalvageCommand
		}
		each(sources[1:], gatherWidth, func(s *source) { l.gather(ctx, s, command) })
	}

	unsaved, atRisk := judgeSaving(l.plan, sources, succeeded, l.files.remark)
	if len(atRisk) > 0 {
		unsaved = l.rescue(ctx, atRisk, unsaved)
	}
	return unsaved
}

// each does something with the workers that are not lost, so many at a time.
func each(sources []*source, width int, do func(*source)) {
	var running errgroup.Group
	running.SetLimit(width)
	for _, s := range sources {
		if !s.lost() {
			running.Go(func() error { do(s); return nil })
		}
	}
	_ = running.Wait() // Each source keeps its own errors.
}

func (l *launcher) stageOut(ctx context.Context, s *source) {
	err := l.call(ctx, s, control.StageOutCommand, func(worker ssh.Peer) error { return json.NewDecoder(worker.In).Decode(&s.missing) })
	if errors.Is(err, ssh.ErrCut) {
		s.ungathered = err
	} else {
		s.unstaged = err
	}
}

func (l *launcher) gather(ctx context.Context, s *source, command string) {
	name := contract.Hostname(s.worker)
	if task := l.plan.Task; task != nil {
		name = fmt.Sprintf("task-%d-%s", task.Index, name)
	}
	s.ungathered = l.call(ctx, s, command, func(worker ssh.Peer) error {
		err := l.files.claim.Merge(ctx, worker.In, name, l.files.remark)
		if err != nil {
			s.refused = command
		}
		return err
	})
}

func (l *launcher) call(ctx context.Context, s *source, command string, talk func(ssh.Peer) error) error {
	notices, err := ssh.Call(ctx, s.client, command, talk)
	for _, notice := range notices {
		l.files.remark(notice)
	}
	return err
}

// judgeSaving says what was not saved, if anything, and whose files must be rescued.
func judgeSaving(plan contract.Plan, sources []*source, succeeded bool, remark func(string)) (unsaved *contract.Unsaved, atRisk []*source) {
	note := func(u contract.Unsaved) {
		remark("warning: " + u.String())
		if unsaved == nil || u.Scratch && !unsaved.Scratch {
			unsaved = &u
		}
	}
	for _, s := range sources {
		switch {
		case s.lost():
			note(contract.Unsaved{Worker: &s.worker, Detail: "it was lost, with what only it had"})
		case s.unstaged != nil || s.ungathered != nil:
			note(contract.Unsaved{Worker: &s.worker, Detail: errors.Join(s.unstaged, s.ungathered).Error(), Scratch: plan.StagesOut()})
			if plan.StagesOut() || s.refused != "" {
				atRisk = append(atRisk, s)
			}
		}
	}
	if !plan.StagesOut() {
		return unsaved, atRisk
	}
	present := slices.DeleteFunc(slices.Clone(sources), (*source).lost)
	for _, name := range plan.Scratch.StageOut {
		var lacking []string
		for _, s := range present {
			if slices.Contains(s.missing, name) {
				lacking = append(lacking, contract.Hostname(s.worker))
			}
		}
		if succeeded && len(lacking) == len(sources) {
			note(contract.Unsaved{Detail: fmt.Sprintf("no worker made %q in %s", name, plan.Scratch.Path), Scratch: true})
			atRisk = present
		} else if len(lacking) > 0 {
			remark(fmt.Sprintf("there is no %q to stage out on %s", name, strings.Join(lacking, ", ")))
		}
	}
	return unsaved, atRisk
}
