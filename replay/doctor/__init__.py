"""`ctxpager doctor`. It lives here because its canary needs the stand-in for the API."""
