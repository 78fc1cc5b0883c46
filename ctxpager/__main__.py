"""The `ctxpager` command."""

from pager.cli.entry import main

if __name__ == "__main__":
    main()
