"""Extract, inline and move: code actions that change how a program is written, and not what it does."""
