"""The progress bar of the long commands. It goes to standard error, so that results can be piped."""

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


def progress_bar(hidden: bool = False) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(
        *columns, console=console, redirect_stdout=False, transient=True, disable=hidden or not console.is_terminal
    )
