// The VideoCore firmware mailbox: ids 300 to 339.
