//go:build !linux

package ownerdb

import "math"

func addressSpace() uint64 { return math.MaxUint64 }
