"""What has been decided for a conversation, frozen."""
