"""From a history and a plan to what goes upstream."""
