"""Asking a real model whether it takes the same next step from the view as from the full history."""
