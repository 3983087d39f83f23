"""The error that users see."""


class UserError(Exception):
    """A fault in input, configuration or environment, which the user can put right.

    Commands print it without a traceback, so it names the file, the cause and the remedy.
    """
