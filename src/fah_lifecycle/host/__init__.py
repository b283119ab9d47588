"""One thin adapter per outside system. Every call has a deadline and raises only HostError."""
