package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/ownerdb/ownerdb/cleanup"
)

// progress is a line on a terminal that counts databases or bytes during a long run.
type progress struct {
	mu    sync.Mutex // gc may count both at once
	next  time.Time
	shown int // its length
}

// start returns the functions that update the line, or nil without a terminal.
func (p *progress) start() (databases func(int), copied func(int64)) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, nil
	}
	p.next = time.Now().Add(500 * time.Millisecond) // a short run shows none
	return func(n int) { p.show(func() string { return count(n, "database") }) },
		func(bytes int64) { p.show(func() string { return size(bytes) + " copied" }) }
}

func (p *progress) show(what func() string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.After(p.next) {
		p.next = now.Add(100 * time.Millisecond)
		p.clear()
		p.shown, _ = fmt.Fprintf(os.Stderr, "%s so far...", what())
	}
}

func (p *progress) clear() {
	if p.shown > 0 {
		fmt.Fprintf(os.Stderr, "\r%*s\r", p.shown, "")
		p.shown = 0
	}
}

// confirm shows a plan and asks about it. Without a terminal the answer is no.
func (a *app) confirm(ctx context.Context, question string, plan func(io.Writer)) bool {
	a.progress.clear()
	w := bufio.NewWriter(os.Stderr)
	plan(w)
	w.Flush()
	if !interactive() {
		return false
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return false
	}
}

func interactive() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// unasked turns a "no" that nobody gave into the way to say yes.
func unasked(err error) error {
	if errors.Is(err, cleanup.ErrDeclined) && !interactive() {
		return usageError{errors.New("nothing was done: there is no terminal to ask on, so pass --yes to go ahead")}
	}
	return err
}
