from pager.cli.main import main

main(prog_name="ctxpager")
