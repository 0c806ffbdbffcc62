"""The program that each real editor refactors."""

PROJECT = """
    # file: src/app.tb
    module app

    function Total
        takes cents as Int
        gives Int
        do
            bind fee as Int = cents // 100
            bind total as Int = cents + fee
            if total > Cap
                give Cap
            give total

    define Cap as Int = 50

    function Spare
        gives Int
        do
            give 2
    # file: src/report.tb
    module report

    import define Cap from app

    function Most
        gives Int
        do
            give Cap
"""
# The first and last lines, from 1, of statements that can be extracted, and of some that cannot.
PURE_LINES, EARLY_GIVE_LINES = (7, 8), (9, 10)
