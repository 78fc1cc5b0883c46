"""What a response shows: whether a view was accepted, what it cost and what that teaches."""
