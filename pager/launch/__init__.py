"""`ctxpager run`: an agent, with a proxy of its own for as long as it runs."""
