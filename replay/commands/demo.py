import click

CALLS = 200


@click.command()
def demo() -> None:
    """Show paging on a generated conversation, with no key or network.

    The conversation is played twice to a stand-in for the API, which has a prompt cache and prices: once directly
    and once through the real proxy. Nothing is kept, and your own home folder is not touched.
    """
    from rich.console import Console

    from replay.demo.play import compare
    from replay.demo.show import show
    from traces.generate import generate

    console = Console(highlight=False)
    console.print(f"[bold]Demo[/]     {CALLS} generated calls, through the real proxy, to a simulated API")
    trace = generate(CALLS)
    show(console, trace.calls[0].model, *compare(trace))
