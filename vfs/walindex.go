package vfs

import (
	"reflect"
	"sync"

	engine "github.com/ncruces/go-sqlite3/vfs"
)

// WALIndex returns the address, in the connection's memory, at which the engine has mapped the start of the
// -shm file, or 0. Package ownerdb looks there for commits, where reading the file would cost a system call.
func (f *file) WALIndex() uint32 {
	layout := shmLayout()
	if layout.shm == nil || reflect.TypeOf(f.shm) != layout.shm {
		return 0
	}
	regions := reflect.ValueOf(f.shm).Elem().Field(layout.regions)
	if regions.Len() == 0 {
		return 0
	}
	return uint32(regions.Index(0).Elem().Field(layout.address).Uint())
}

type shmFields struct {
	shm              reflect.Type // nil if the engine does not keep its mappings as expected
	regions, address int
}

// shmLayout finds the engine's list of mappings, which it does not export.
var shmLayout = sync.OnceValue(func() shmFields {
	pointsToStruct := func(t reflect.Type) bool {
		return t != nil && t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
	}
	shm := reflect.TypeOf(engine.NewSharedMemory("", engine.OPEN_MAIN_DB))
	if !pointsToStruct(shm) {
		return shmFields{}
	}
	regions, ok := shm.Elem().FieldByName("regions")
	if !ok || regions.Type.Kind() != reflect.Slice || !pointsToStruct(regions.Type.Elem()) {
		return shmFields{}
	}
	address, ok := regions.Type.Elem().Elem().FieldByName("Ptr")
	if !ok || address.Type.Kind() != reflect.Uint32 {
		return shmFields{}
	}
	return shmFields{shm, regions.Index[0], address.Index[0]}
})
