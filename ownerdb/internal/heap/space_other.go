//go:build !linux

package heap

import "math"

func addressSpace() uint64 { return math.MaxUint64 }
func mapped() int64        { return 0 }
