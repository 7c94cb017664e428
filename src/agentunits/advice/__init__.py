"""What looks wrong: in the prompts, on the machine, and in the history."""
