"""One cycle, in either mode: admit, run, record, judge."""
