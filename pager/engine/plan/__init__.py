"""What has been decided for a conversation and never changes."""
