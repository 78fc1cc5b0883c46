"""The checks of `ctxpager doctor`, and the stand-in for the API that its canary needs."""
