package ownerdb_test

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

func init() { parts["cramped"] = cramped }

// memory returns the bytes of this process that are mapped, and those that are resident.
func memory() (mapped, resident int64) {
	debug.FreeOSMemory()
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &mapped, &resident))
	return mapped * int64(os.Getpagesize()), resident * int64(os.Getpagesize())
}

func TestMemoryIsGivenBackAfterALargeValue(t *testing.T) {
	if bits.UintSize < 64 {
		t.Skip("needs 64 bits")
	}
	db := single(t, newTable(t)+"?_sync=off")
	exec(t, db, "CREATE TEMP TABLE state AS SELECT 'kept'")
	_, before := memory()
	held := func() bool { _, now := memory(); return now > before+30e6 }

	exec(t, db, "INSERT INTO t VALUES (randomblob(60000000))")
	if held() {
		t.Error("the memory of the insert is still resident")
	}
	expect(t, db, "120000000", "SELECT length(hex(a)) FROM t")
	expect(t, db, "120000000", "SELECT length(hex(a)) FROM t") // fits in what the connection has had before
	for deadline := time.Now().Add(time.Minute); held(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the memory of the queries is still resident")
		}
	}
	expect(t, db, "kept ok", "SELECT * FROM state, pragma_integrity_check")
}

// cramped opens connections until it is refused, with so many bytes of address space to spare, and then needs its heap.
func cramped(args []string) error {
	mapped, _ := memory()
	limit := uint64(mapped + must(strconv.ParseInt(args[1], 10, 64)))
	if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
		return err
	}
	db, err := ownerdb.Open(args[0], ownerdb.Options{})
	if err != nil {
		return err
	}
	for n := 0; ; n++ {
		c, err := db.Conn(context.Background())
		if errors.Is(err, sqlite3.NOMEM) {
			runtime.KeepAlive(make([]byte, 200<<20))
			fmt.Println(n)
			fmt.Println(err)
			return nil
		}
		if err == nil {
			_, err = c.ExecContext(context.Background(), "SELECT count(*) FROM t")
		}
		if err != nil {
			return err
		}
	}
}

func TestAPoolLeavesTheHeapRoomUnderALimitOnAddressSpace(t *testing.T) {
	if bits.UintSize < 64 {
		t.Skip("needs 64 bits")
	}
	child := testproc.Start(t, testproc.Command("cramped", newTable(t), "3000000000"))
	if line := child.Line(); len(line) != 3 || line < "200" {
		t.Errorf("connections: %s", line)
	}
	child.Expect("out of memory: the process has no address space")
}
