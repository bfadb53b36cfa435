//go:build unix

package promise

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func buildServer(t *testing.T, source string) string {
	program := filepath.Join(t.TempDir(), "server")
	exits(t, 0, exec.Command("go", "build", "-o", program, save(t, "main.go", source)))
	return program
}

func startServer(t *testing.T, program string) (server *testproc.Child, address string) {
	cmd := exec.Command(program, "-addr", "127.0.0.1:0", "-idle", "100ms", "-backup", "1s")
	cmd.Stderr = &lines{f: func(line string) {
		if !strings.Contains(line, "already exists") && !strings.Contains(line, "another process is writing") {
			t.Error(line)
		}
	}}
	server = testproc.Start(t, cmd)
	return server, server.Expect("listening on")
}

func request(t *testing.T, method, address, path string) int {
	r, _ := http.NewRequest(method, "http://"+address+path, strings.NewReader("a note"))
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Error(err)
		return 0
	}
	defer answer.Body.Close()
	_, _ = io.Copy(io.Discard, answer.Body)
	return answer.StatusCode
}

func TestRecipeTenantServerUnderLoad(t *testing.T) {
	t.Parallel()
	dir := testdb.Dir(t)
	data := filepath.Join(dir, "tenants")
	source := testdb.Recipe(t, "../../../docs/tenants.md", "The server", dir)[0]
	newer, older := buildServer(t, source), buildServer(t, regexp.MustCompile(".*ALTER TABLE.*\n").ReplaceAllString(source, ""))

	const tenants, doomed = 6, 0
	var addresses atomic.Pointer[[]string]
	oldServer, oldAddress := startServer(t, older)
	addresses.Store(&[]string{oldAddress})
	for i := range tenants {
		if status := request(t, http.MethodPut, oldAddress, fmt.Sprint("/t", i)); status != http.StatusOK {
			t.Fatal(status)
		}
	}

	var acknowledged [tenants]atomic.Int64
	var total atomic.Int64
	var deleting, deleted atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for client := range 12 {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(uint64(client), 0)); ctx.Err() == nil && !t.Failed(); {
				tenant, servers, gone := random.IntN(tenants), *addresses.Load(), deleted.Load()
				if client < 4 && !gone {
					tenant = doomed // which so is never idle
				}
				switch status := request(t, http.MethodPost, servers[random.IntN(len(servers))], fmt.Sprint("/t", tenant, "/notes")); {
				case status == http.StatusOK && (tenant != doomed || !gone):
					acknowledged[tenant].Add(1)
					total.Add(1)
				case status != http.StatusNotFound || tenant != doomed || !deleting.Load():
					t.Errorf("tenant %d: status %d", tenant, status)
				}
			}
		})
	}
	serve := func(requests int64) {
		goal := total.Load() + requests
		until(t, "more notes", func() bool { return total.Load() >= goal || t.Failed() })
	}
	backups := func() []string {
		copies, _ := filepath.Glob(filepath.Join(dir, "backups", "*", "t1.db"))
		return copies[min(1, len(copies)):] // the first may be from before the tenant had its table
	}

	serve(300)
	_, newAddress := startServer(t, newer)
	addresses.Store(&[]string{oldAddress, newAddress})
	serve(300)
	deleting.Store(true)
	if status := request(t, http.MethodDelete, newAddress, fmt.Sprint("/t", doomed)); status != http.StatusOK {
		t.Fatal("the deletion:", status)
	}
	deleted.Store(true)
	serve(300)
	until(t, "a backup under load", func() bool { return len(backups()) > 0 })
	stop()
	clients.Wait()
	oldServer.Kill()

	until(t, "idle databases are closed", func() bool { return ownerdb("check", data).Run() == nil })
	if left, _ := filepath.Glob(filepath.Join(data, "t0*")); left != nil {
		t.Error(left)
	}
	const summary = "SELECT count(pinned) || ' v' || (SELECT * FROM pragma_user_version) FROM notes"
	for i := doomed + 1; i < tenants; i++ {
		db := filepath.Join(data, fmt.Sprint("t", i, ".db"))
		if got, want := query(t, db+"?_owner_guest=1", summary), fmt.Sprint(acknowledged[i].Load(), " v2"); got != want {
			t.Errorf("tenant %d has %s, want %s", i, got, want)
		}
	}
	for _, backup := range backups() {
		const whole = "SELECT (SELECT * FROM pragma_integrity_check) || (count(*) = coalesce(max(id), 0)) FROM notes"
		if got := query(t, backup+"?_owner_guest=1", whole); got != "ok1" {
			t.Errorf("%s: %s", backup, got)
		}
	}
	t.Logf("%d notes, %d backups", total.Load(), len(backups()))
}
