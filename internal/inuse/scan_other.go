//go:build !linux && !darwin && !windows

package inuse

import (
	"context"
	"errors"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

func Scan(context.Context, Files) (Holders, error) { return nil, errors.ErrUnsupported }
func Conclusive(osfile.Info) bool                  { return false }
