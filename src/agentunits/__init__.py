"""Unattended Claude Code agents as systemd user units."""
