"""The vocabulary that every layer shares: places, identities and diagnostics. It knows no grammar."""
