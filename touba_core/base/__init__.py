"""Types that every layer shares: positions, refs and diagnostics. Nothing here depends on the grammar."""
