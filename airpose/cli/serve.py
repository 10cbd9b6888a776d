"""`airpose serve`. Its flags are the fields of the service's settings, which parse them."""

from typer import Context


def serve(context: Context) -> None:
    """Run the HTTP service."""
    from airpose_service.server import run_server

    run_server(context.args)
