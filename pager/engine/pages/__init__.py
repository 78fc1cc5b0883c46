"""The pages of a history: what each is, which were needed, and what recall answers."""
