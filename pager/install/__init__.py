"""`ctxpager install`: small scripts that start the agent through a shared proxy, and settings that name them."""
