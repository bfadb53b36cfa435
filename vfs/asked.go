package vfs

// Asked returns a channel that is closed when a drain waits for the database that the owner holds now,
// as [github.com/ownerdb/ownerdb/owner.Claim.Asked] does. While it holds none, the channel is never closed.
func (o *Owner) Asked() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current == nil {
		return o.listener.Asked("")
	}
	return o.listener.Asked(o.current.resolved)
}
