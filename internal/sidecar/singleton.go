package sidecar

// UnlockSingleton gives up the singleton byte of the sidecar.
func (f *File) UnlockSingleton() { f.file.Unlock(singletonByte) }
