from pager.cli.entry import main

main()
