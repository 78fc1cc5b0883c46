"""Where the context and the money of recorded conversations went, with no paging."""
