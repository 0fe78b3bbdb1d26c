"""Events that trigger further events: the self-exciting (Hawkes) process, in time or in space and time."""
