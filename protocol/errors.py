"""The one exception that is meant for users to read."""


class FewviewError(Exception):
    """A failure whose message names the cause and the next step. Front ends show it without a traceback."""
