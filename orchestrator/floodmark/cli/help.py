"""`floodmark help`: the same as --help."""

import click

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown


@click.command()
@click.argument(
    "name", required=False, metavar="[COMMAND]", shell_complete=lambda ctx, _, start: _names(ctx, start)
)
@click.pass_context
def help(ctx: click.Context, name: str | None) -> None:
    """List the commands, or describe one and its flags.

    \b
      floodmark help run
    """
    root = ctx.find_root()
    assert isinstance(root.command, click.Group)
    if name is None:
        click.echo(root.get_help())
    elif command := root.command.get_command(root, name):
        click.echo(click.Context(command, root, name).get_help())
    else:
        raise SettingsError(unknown("command", name, _names(ctx, "")))


def _names(ctx: click.Context, start: str) -> list[str]:
    root = ctx.find_root()
    assert isinstance(root.command, click.Group)
    return [name for name in root.command.list_commands(root) if name.startswith(start)]
