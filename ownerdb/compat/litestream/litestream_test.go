// Package litestream_test runs Litestream, in a process of its own, beside a busy pool.
package litestream_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/benbjohnson/litestream"
	"github.com/benbjohnson/litestream/file"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

func TestMain(m *testing.M) {
	testproc.Main(m, map[string]func([]string) error{"replicate": replicate})
}

// replicate follows a database. After a line of input it restores its replica to a new file.
func replicate(args []string) error {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	ctx, path := context.Background(), args[0]
	db := litestream.NewDB(path)
	db.MonitorInterval, db.BusyTimeout, db.MinCheckpointPageN = 10*time.Millisecond, time.Minute, 200
	client := file.NewReplicaClient(path + ".replica")
	db.Replica = litestream.NewReplicaWithClient(db, client)
	client.Replica = db.Replica
	if err := db.Open(); err != nil {
		return err
	}
	defer db.Close(ctx)
	if err := db.SyncAndWait(ctx); err != nil {
		return err
	}
	fmt.Println("following")

	bufio.NewScanner(os.Stdin).Scan()
	if err := db.SyncAndWait(ctx); err != nil {
		return err
	}
	options := litestream.NewRestoreOptions()
	options.OutputPath = path + ".restored"
	return db.Replica.Restore(ctx, options)
}

func TestLitestreamReplicatesABusyPool(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	db := readback.Open(t, ownerdb.DriverName, path+"?_journal=wal&_sync=off&_timeout=60000&_pragma=wal_autocheckpoint(20)")
	_, err := db.Exec("CREATE TABLE t(a)")
	readback.Check(t, err)
	replicator := testproc.Start(t, testproc.Command("replicate", path))
	replicator.Expect("following")

	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for range 250 {
				_, err := db.Exec("INSERT INTO t VALUES (randomblob(2000))")
				for i := 0; i < 5 && err == nil; i++ {
					err = db.QueryRow("SELECT max(rowid) FROM t").Scan(new(int))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	replicator.Send("restore")
	if code := replicator.Wait(); code != 0 {
		t.Fatalf("Litestream exits with %d: %s", code, replicator.Rest())
	}

	var got string
	readback.Check(t, db.QueryRow(`ATTACH ? AS restored;
		SELECT count(*) || ' ' || (SELECT integrity_check FROM pragma_integrity_check)
		FROM t JOIN restored.t AS copy ON t.rowid = copy.rowid AND t.a = copy.a`, path+".restored").Scan(&got))
	if got != "4000 ok" {
		t.Errorf("the restored database has %s", got)
	}
}
