"""The one kind of error that is the user's to mend."""


class UserError(Exception):
    """Its message names the cause and the remedy. The command line prints it as one line, with no traceback."""
