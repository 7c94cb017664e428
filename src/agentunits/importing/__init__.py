"""From a crontab or a tmux launcher to a fleet file. The input is read, and never run."""
