"""Analyses of AIR: what a program can reach, behind which approvals, and at what worst-case cost."""
