"""`touba test`, which plays scenarios as scripted or with a live model, and reports on them."""
