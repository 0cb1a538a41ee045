// Package program makes a handler of any executable. It is what
// `lastrites handle` serves.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/call"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// The exit codes are EX_TEMPFAIL and EX_NOPERM of sysexits.h.
const (
	exitPending = 75
	exitRefused = 77
)

const (
	// stopGrace is how long a program has between SIGTERM and SIGKILL, and how
	// long its children may hold its output open.
	stopGrace  = 500 * time.Millisecond
	keptStderr = 1500
)

// New runs argv once for each attempt, never through a shell. The program reads
// the cleanup.requested event on stdin, and answers by its exit code: 0 is
// cleaned, 75 pending, 77 refused, and any other asks for a retry. Stdout may
// hold a message, or a reply's optional JSON fields; a web page or another outcome
// there voids a 0. The end of stderr goes to log, and explains a failure. When
// ctx ends, its process group is stopped.
//
// New fails if argv[0] is not an executable.
func New(name string, argv []string, log *slog.Logger) (workers.Handler, error) {
	if len(argv) == 0 {
		return nil, errors.New("no program is named")
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return nil, fmt.Errorf("%w; give a program and its arguments as separate words, since no shell is used", err)
	}
	return &program{name: name, path: path, args: slices.Clone(argv[1:]), log: cmp.Or(log, slog.Default())}, nil
}

type program struct {
	name, path string
	args       []string
	log        *slog.Logger
}

func (p *program) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	deadline, _ := ctx.Deadline()
	question, err := call.Ask(deadline, p.name, req, req.Config)
	if err != nil {
		return workers.Result{}, err
	}
	stdout, stderr := &tail{limit: call.MaxOutput}, &tail{limit: keptStderr}
	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Stdin = bytes.NewReader(append(question.Body, '\n'))
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Env = environment(req)
	cmd.WaitDelay = stopGrace
	err = runGroup(cmd)
	if cmd.ProcessState == nil {
		return workers.Result{}, fmt.Errorf("start %s: %w", p.path, err)
	}
	if stderr.String() != "" {
		p.log.Info("the program wrote to stderr", "object", req.Object.String(), "text", stderr.String())
	}

	output := call.ReadOutput(stdout.text, "")
	ending := cmd.ProcessState.String()
	reply := output.Reply(wire.Retry)
	switch code := cmd.ProcessState.ExitCode(); {
	// A script that traps SIGTERM may well exit 0 with its work half done.
	case ctx.Err() != nil:
		reply.Reason, ending = "", "stopped at the attempt's deadline; exit 75 to be asked again, or raise config.timeout"
	case code == 0:
		reply = output.Reply(wire.Cleaned)
	case code == exitPending:
		reply.Outcome = wire.Pending
	case code == exitRefused:
		reply.Outcome = wire.Refused
	case code < 0:
		reply.Reason = wire.Crashed
	}
	failure := call.Quoting(p.path+": "+ending, stderr.String())
	return call.Answer(reply, call.Quoting(failure, reply.Message))
}

// environment spares a script from parsing JSON, and keeps our login from it.
func environment(req workers.Request) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LASTRITES_NATS_") })
	return append(inherited,
		"LASTRITES_TASK="+req.Task,
		"LASTRITES_CLUSTER="+req.Cluster,
		"LASTRITES_FINALIZER="+req.Finalizer,
		"LASTRITES_ATTEMPT="+strconv.Itoa(req.Attempt),
		"LASTRITES_OBJECT_API_VERSION="+req.Object.APIVersion,
		"LASTRITES_OBJECT_KIND="+req.Object.Kind,
		"LASTRITES_OBJECT_NAMESPACE="+req.Object.Namespace,
		"LASTRITES_OBJECT_NAME="+req.Object.Name,
		"LASTRITES_OBJECT_UID="+req.Object.UID,
	)
}

// tail keeps the end of what is written to it.
type tail struct {
	limit int
	text  []byte
}

func (t *tail) Write(more []byte) (int, error) {
	t.text = append(t.text, more...)
	if excess := len(t.text) - t.limit; excess > 0 {
		t.text = t.text[excess:]
	}
	return len(more), nil
}

func (t *tail) String() string { return strings.TrimSpace(string(t.text)) }
