"""What outlives a process: the ledger and the state files."""
