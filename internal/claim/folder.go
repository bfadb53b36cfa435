package claim

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// MakeFolder creates the missing folders above path, for this user alone. A private folder shuts out a bar that any
// user could have raised above it, so MakeFolder waits for the bars there as a claim does.
func MakeFolder(ctx context.Context, path string, wait time.Duration) error {
	dir, _ := filepath.Split(path)
	if _, err := os.Stat(dir); err == nil || dir == "" {
		return nil
	}
	top := osfile.FirstMissing(dir)
	if err := outwaitBars(ctx, top, wait); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return outwaitBars(ctx, top, wait) // a fence that has come meanwhile may not have seen the folder
}

func outwaitBars(ctx context.Context, path string, wait time.Duration) error {
	for timer := new(backoff.Timer); path != ""; {
		if err := checkBars(path); !errors.Is(err, sidecar.ErrFenced) {
			return err
		}
		if !timer.Pause(ctx, wait) {
			return cmp.Or(ctx.Err(), NewFencedError(path, fenceHolder(path)))
		}
	}
	return nil
}
