package family

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Replace puts a draft in the database's place, with its permissions, user and group. The name always leads to
// the whole of one or the other. If there is no database, the draft gets those of like.
//
//  1. Copy the family to keep, which is a place in the trash.
//  2. Watch the files, so that whoever comes after a crash does not replay the old WAL into the new file.
//  3. Swap the two, and make sure that nobody opened the old one before that.
//  4. Unlink the old companions.
func (l *Locked) Replace(ctx context.Context, draft *Draft, like osfile.Info, keep Destination) error {
	old := l.Files[DB]
	if old.Exists {
		like = old.Info
	}
	fresh, err := draft.Finish(like)
	if err != nil {
		return err
	}
	if !old.Exists {
		// The database of a WAL may live on under another name, so the WAL is only renamed.
		if err := clearCompanions(l.Dir, l.Name, &l.Files, true); err != nil {
			return err
		}
		if err := draft.Publish(); err != nil {
			return err
		}
		return l.noteReplaced()
	}
	if fresh.UID != old.UID {
		return fmt.Errorf("the new file cannot be given to the database's user: %w", os.ErrPermission)
	}
	m, err := l.startMove(ctx, keep)
	if err != nil {
		return err
	}
	defer m.end()
	if err := m.copyCompanions(ctx); err != nil {
		return err
	}
	if err := m.copyMember(ctx, DB); err != nil {
		return err
	}
	if err = m.settle(false); err == nil {
		failpoint.At("replace.kept")
		err = l.swap(ctx, draft)
	}
	if err != nil {
		if l.stillThere() {
			m.withdraw(context.WithoutCancel(ctx))
		}
		return err
	}
	failpoint.At("replace.swapped")
	// The swap must outlast a power cut before the old WAL is given up.
	if err := osfile.SyncFolder(l.Dir.Path); err != nil {
		return err
	}
	if err := clearCompanions(l.Dir, l.Name, &l.Files, false); err != nil {
		return err
	}
	failpoint.At("replace.cleared")
	// This unlinks the old file, which has the draft's name. If it fails, gc does.
	_ = draft.Discard()
	return l.noteReplaced()
}

func (l *Locked) swap(ctx context.Context, draft *Draft) error {
	defer l.Relax()
	if err := errors.Join(ctx.Err(), l.secureAgain(ctx, false)); err != nil {
		return err
	}
	before, path := l.Header(), l.Dir.Join(l.Name)
	if l.Watch(); l.Sidecar.Header.Watching {
		if err := l.fence.Save(l.Sidecar.Header, l.Files[DB].Info); err != nil {
			return err
		}
	}
	_ = draft.file.Lease() // where there is one, programs without ownerdb wait until the old companions are gone
	failpoint.At("replace.watched")
	err := failpoint.Err("exchange")
	if err == nil {
		err = osfile.Exchange(draft.Path, path)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		if err = l.overwrite(ctx, draft); err != nil {
			l.noteRenames(before)
		}
		return err
	} else if err != nil {
		return err
	}
	l.handles[DB].File.Moved(osfile.Anywhere, draft.Path)
	failpoint.At("replace.exchanged")
	if err = l.confirmAlone(ctx, draft.Path); err == nil {
		l.close(DB)
		return nil
	}
	if backErr := osfile.Exchange(draft.Path, path); backErr != nil {
		return errors.Join(err, backErr)
	}
	l.movedBack()
	l.noteRenames(before)
	return err
}

// overwrite is the swap of a file system that has none. It cannot be undone, so it asks about the old file first.
func (l *Locked) overwrite(ctx context.Context, draft *Draft) error {
	path := l.Dir.Join(l.Name)
	if err := l.confirmAlone(ctx, path); err != nil {
		return err
	}
	l.close(DB) // Windows replaces no file that is open
	if err := os.Rename(draft.Path, path); err != nil {
		return err
	}
	draft.close()
	return nil
}

// noteReplaced records the new file. As for any that takes a database's name, "keep" holds and the shorter lifetimes end.
func (l *Locked) noteReplaced() error {
	if err := l.stat(Everything); err != nil {
		return err
	}
	l.starts = [Members]Start{DB: Header}
	l.classify()
	if content := l.Sidecar.Content; content == sidecar.Valid || content == sidecar.Absent {
		h := Note(withoutMark(l.Header()), &l.Files)
		h.Closed = time.Now().UnixNano()
		l.record(h)
	}
	return osfile.SyncFolder(l.Dir.Path)
}
