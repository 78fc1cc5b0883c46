"""The folder that holds everything ctxpager writes, and the user's choices in it."""
