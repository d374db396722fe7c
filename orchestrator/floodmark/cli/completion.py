"""`floodmark completion`: let a shell complete commands, flags and the names of pipelines."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that gives a shell tab completion.

    \b
      eval "$(floodmark completion bash)"
      floodmark completion fish > ~/.config/fish/completions/floodmark.fish
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "floodmark", "_FLOODMARK_COMPLETE").source())
