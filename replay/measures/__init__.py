"""From runs to figures: for each conversation, and then for all of them."""
