package family

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

const draftSuffix = sidecar.Suffix + "~new"

// IsDraft reports whether a name is a draft's. A draft is never the only copy of anything.
func IsDraft(name string) bool { return strings.HasSuffix(name, draftSuffix) }

// A Draft is a file that is being written beside the name that it is to have. It is private until it is finished.
// Its writer holds a lock on it, so one that can be locked has been abandoned.
type Draft struct {
	Path   string
	target string
	file   *osfile.File // nil once it is published or discarded
}

// NewDraft creates an empty draft for target, in place of an abandoned one.
func NewDraft(target string) (*Draft, error) {
	d := &Draft{Path: target + draftSuffix, target: target}
	var timer backoff.Timer
	for {
		err := d.open(osfile.Write | osfile.New | osfile.Private)
		if err == nil {
			failpoint.At("draft.created")
			return d, nil
		}
		if errors.Is(err, fs.ErrExist) {
			err = DiscardAbandoned(d.Path)
		}
		if err != nil && !errors.Is(err, osfile.ErrBusy) {
			return nil, err
		}
		if !timer.Pause(context.Background(), backoff.Moment/3) {
			return nil, fmt.Errorf("another process is writing %s", target)
		}
	}
}

func (d *Draft) open(access osfile.Access) error {
	f, err := osfile.Anywhere.Open(d.Path, access)
	if err != nil {
		return err
	}
	same, mode := false, osfile.Exclusive
	if access == osfile.Read {
		mode = osfile.Shared // which is all that a reader can take, and its writer's lock refuses that too
	}
	if err = f.Lock(inuse.PinByte, mode); err == nil {
		_, same, err = f.Confirm()
	}
	if err == nil && !same {
		err = osfile.ErrBusy
	}
	if err != nil {
		f.Close()
		return err
	}
	d.file = f
	return nil
}

// DiscardAbandoned removes the draft at path, or returns [osfile.ErrBusy] if its writer is alive.
func DiscardAbandoned(path string) error {
	d := &Draft{Path: path}
	err := d.open(osfile.Write)
	if osfile.ReadOnly(err) { // it has got the permissions of a read-only database
		err = d.open(osfile.Read)
	}
	if err == nil {
		err = d.Discard()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Discard removes a draft that has not been published, and the companions that SQLite may have given it.
func (d *Draft) Discard() error {
	if d.file == nil {
		return nil
	}
	defer d.close()
	for _, m := range []Member{Journal, SHM, WAL} {
		_ = osfile.Anywhere.Remove(m.Name(d.Path))
	}
	return osfile.Anywhere.Remove(d.Path)
}

func (d *Draft) close() {
	if d.file != nil {
		inuse.Close(d.file) // under its final name, this process may have opened it already
		d.file = nil
	}
}

// Sync makes what was written durable.
func (d *Draft) Sync() error { return errors.Join(failpoint.Err("sync"), d.file.Sync()) }

// PublishLike finishes and publishes the draft of a database that has no family, and syncs its folder.
func (d *Draft) PublishLike(like osfile.Info) error {
	if _, err := d.Finish(like); err != nil {
		return err
	}
	if err := d.Publish(); err != nil {
		return err
	}
	return osfile.SyncFolder(filepath.Dir(d.target))
}

// Finish gives the draft the user, group and permissions of like, as far as this process may, and syncs it.
// If it has another group, that group gets no more than everyone does. It returns what the draft is now.
func (d *Draft) Finish(like osfile.Info) (File, error) {
	failpoint.At("draft.written")
	if err := d.file.Imitate(like); err != nil {
		return File{}, err
	}
	if err := d.Sync(); err != nil {
		return File{}, err
	}
	failpoint.At("draft.synced")
	info, err := d.file.Stat()
	return File{info, true}, err
}

// Publish gives a finished draft its name, or fails with fs.ErrExist. The caller syncs the folder.
func (d *Draft) Publish() error {
	if err := rename(d.Path, d.target); errors.Is(err, fs.ErrExist) {
		return &TakenError{d.target}
	} else if err != nil {
		return err
	}
	d.close()
	failpoint.At("draft.published")
	return nil
}

// A Source is a file to copy from. A short count means its end.
type Source interface {
	ReadAt([]byte, int64) (int, error)
}

const copyChunk = 1 << 20

var copyBuffers = sync.Pool{New: func() any { return new([copyChunk]byte) }}

// Copy copies the bytes of src from start up to end, or to its own end, to the same place in dst.
// progress, if set, is told of each piece.
func Copy(ctx context.Context, dst *os.File, src Source, start, end int64, progress func(bytes int64)) error {
	buf := copyBuffers.Get().(*[copyChunk]byte)
	defer copyBuffers.Put(buf)
	for at := start; at < end; {
		n, err := src.ReadAt(buf[:min(copyChunk-at%copyChunk, end-at)], at)
		if n == 0 && (err == nil || errors.Is(err, io.EOF)) {
			return nil
		}
		if n > 0 {
			_, err = dst.WriteAt(buf[:n], at)
		}
		if err := errors.Join(err, failpoint.Err("write"), ctx.Err()); err != nil {
			return err
		}
		if at += int64(n); progress != nil {
			progress(int64(n))
		}
		failpoint.At("draft.writing")
	}
	return nil
}

// rename gives a file a name that is free. Even that can fail on a full disk, since a folder may have to grow.
func rename(from, to string) error {
	if err := failpoint.Err("rename"); err != nil {
		return err
	}
	return osfile.Anywhere.Rename(from, to)
}

// Tally returns a progress function for [Copy] that several copies can share. It passes their total on to report,
// one call at a time. If report is nil, so is the result.
func Tally(report func(total int64)) func(bytes int64) {
	if report == nil {
		return nil
	}
	var mu sync.Mutex
	var total int64
	return func(bytes int64) {
		mu.Lock()
		defer mu.Unlock()
		total += bytes
		report(total)
	}
}
