"""HTCondor: its tools, and the configs and hooks that we write for it. A plain folding host imports none of this."""
