"""What a new line's indentation must be, in every editor that takes it from the tree-sitter queries."""

# Each `<` is a key that goes one level out. No other indentation is typed.
KEYS = """\
type Box
stop is Int
<enum Size
small
<skill Pack
takes if as Box
do # the body
if if.stop > 1
Wrap
with box as if
<give 1
else if true
stop
else
bind a as Int = 1

<match Size.small
case Size.small
give 2
<for a in [1]
show
with message as "do"
<<give 3
on failure handler
fallback Wrap"""
TYPED = """\
type Box
    stop is Int
enum Size
    small
skill Pack
    takes if as Box
    do # the body
        if if.stop > 1
            Wrap
                with box as if
            give 1
        else if true
            stop
        else
            bind a as Int = 1

        match Size.small
            case Size.small
                give 2
        for a in [1]
            show
                with message as "do"
        give 3
    on failure handler
        fallback Wrap
"""
# What the file holds below the place where this is typed.
BELOW = {"at the end": "", "above a declaration": "\n# Wraps.\ntool Wrap\n    gives Int\n"}

# A line is opened under each line of code, from the last up, and gets a `#`.
OPENED = """\
module app
#
skill Pack
    #
    gives Int
    #
    do
        #
        if a
            #
            Wrap # why
                #
                into b
                #
            bind c as Int = (1 +
            #
            give 1
        #
        else
            #
            stop
        #
        give 2
    #
    on failure handler
        #
        fallback Wrap
        #
memory Ledger
#
"""
UNOPENED = "".join(line for line in OPENED.splitlines(keepends=True) if line.strip() != "#")
ROWS = range(UNOPENED.count("\n"), 0, -1)
