"""What the command line and editors share to show analyses: places, wording, reports and git baselines."""
