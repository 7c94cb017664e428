"""The user manager and the journal."""
