package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (id ID) waitForExit() {
	queue, err := unix.Kqueue()
	if err != nil {
		return
	}
	defer unix.Close(queue)
	exit := []unix.Kevent_t{{Ident: uint64(id.PID), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	// Gone is asked after the filter is set, so that the filter is known to watch this process.
	if _, err := unix.Kevent(queue, exit, nil, nil); err != nil || id.Gone() {
		return
	}
	for {
		if _, err := unix.Kevent(queue, nil, exit, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
