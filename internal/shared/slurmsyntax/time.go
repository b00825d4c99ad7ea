package slurmsyntax

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// forever is longer than any job, and four of it do not overflow.
	forever = 50 * 365 * day
)

var timeForm = regexp.MustCompile(`^([0-9]+-)?[0-9]+(:[0-9]+){0,2}$`)

// ParseTimeLimit reads --time, which Slurm rounds up to whole minutes. It returns 0 for no limit.
func ParseTimeLimit(text string) (limit time.Duration, err error) {
	if text == "-1" || strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "infinite") {
		return 0, nil
	}
	if !timeForm.MatchString(text) {
		return 0, FormError("a time of the form M, M:S, H:M:S, D-H, D-H:M or D-H:M:S")
	}
	fields := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	if !strings.Contains(text, "-") {
		units = units[len(units)-max(len(fields), 2):]
	}
	for i, field := range fields {
		n, _ := strconv.ParseInt(field, 10, 64) // It returns the largest number for one that is too large.
		limit += time.Duration(min(n, int64(forever/units[i]))) * units[i]
	}
	return (limit + time.Minute - 1).Truncate(time.Minute), nil
}
