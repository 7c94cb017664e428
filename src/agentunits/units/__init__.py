"""From a fleet to unit files on disk."""
