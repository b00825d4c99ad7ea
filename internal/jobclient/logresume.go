package jobclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"mpigpu.dev/mpigpu/internal/contract"
)

// reorderDistance is how many bytes apart a line may be in the pod's log and in the stored log. The
// container runtime merges stdout and stderr from two pipes, each of which holds 64 KiB.
const reorderDistance = 256 << 10

// shownLines are the lines that were copied from a pod's log. They cannot be left out of the stored
// log by their length, because the two logs may differ in the order of stdout and stderr, and
// because container runtimes drop a carriage return at the end of a line.
type shownLines struct {
	counts map[string]int
	// unfinished is a last line that had no end yet.
	unfinished []byte
	// reach is how many more bytes of the stored log may hold one of them.
	reach int
}

func newShownLines(text []byte) *shownLines {
	s := &shownLines{counts: map[string]int{}, reach: len(text) + bytes.Count(text, []byte("\n")) + reorderDistance}
	for in := bufio.NewReaderSize(bytes.NewReader(text), logBuffer); ; {
		piece, err := in.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			s.unfinished = piece
			return s
		}
		s.counts[withoutLineEnd(piece)]++
	}
}

// unshown returns what is new in the stored log's next line, or piece of a long line.
func (s *shownLines) unshown(piece []byte) []byte {
	if s.reach < 0 {
		return piece
	}
	s.reach -= len(piece)
	if key := withoutLineEnd(piece); s.counts[key] > 0 {
		s.counts[key]--
		return nil
	}
	rest, found := bytes.CutPrefix(piece, s.unfinished)
	if found {
		s.unfinished = nil
	}
	return rest
}

func withoutLineEnd(line []byte) string { return strings.TrimRight(string(line), "\r\n") }

// copyUnshown copies a stored log without the text that was already shown. The agent's own lines go to note.
func copyUnshown(out io.Writer, note func(string), shown []byte, stored io.Reader) error {
	known := newShownLines(shown)
	in, buffered := bufio.NewReaderSize(stored, logBuffer), bufio.NewWriterSize(out, logBuffer)
	var err error
	for atLineStart := true; !broken(err) && !errors.Is(err, io.EOF); atLineStart = err == nil {
		var piece []byte
		piece, err = readLogPiece(in, buffered)
		switch text := known.unshown(piece); {
		case atLineStart && len(text) == len(piece) && isOwnLine(text):
			_ = buffered.Flush() // The writer keeps its error.
			note(withoutLineEnd(text))
		default:
			_, _ = buffered.Write(text)
		}
	}
	return endOfCopy(buffered, err)
}

func isOwnLine(text []byte) bool {
	return bytes.HasPrefix(text, []byte(contract.OwnLinePrefix)) && bytes.HasSuffix(text, []byte("\n"))
}
