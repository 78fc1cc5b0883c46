"""What every other folder speaks of: requests, caches, models, clients and events."""
