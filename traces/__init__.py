"""Reading transcripts and captures, and generating samples."""
