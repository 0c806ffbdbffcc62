"""The one style of Touba. The formatter only ever changes blanks and line breaks, so it can lose nothing."""
