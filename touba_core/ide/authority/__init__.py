"""Authority in words and at places in the source, for the command line and for editors."""
